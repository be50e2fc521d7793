#include "fovea/pipeline/assembler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fovea::server {
namespace {

constexpr size_t kMostSkippedIds = 16;

// Moves the start of `chunk` to `data`, until that holds `total_bytes`.
void Fill(std::string& data, uint64_t total_bytes, std::string_view& chunk) {
  const std::string_view part = chunk.substr(0, total_bytes - data.size());
  if (data.empty()) data.reserve(total_bytes);
  data.append(part);
  chunk.remove_prefix(part.size());
}

}  // namespace

Assembler::Assembler(Complete complete, Fail fail)
    : complete_(std::move(complete)), fail_(std::move(fail)) {}

void Assembler::Add(Request request) {
  Interrupt();
  complete_(std::move(request));
}

void Assembler::Begin(Request request, UploadSize size) {
  if (!request.image.data.empty() || (request.mask && !request.mask->data.empty())) {
    return Refuse(request.id, {Reason::kInvalidRequest,
                               "an upload's image.data and mask.data must be empty; send the "
                               "bytes in chunks"});
  }
  if (size.mask_bytes != 0 && !request.mask) request.mask.emplace();
  if (size.image_bytes == 0 && size.mask_bytes == 0) return Add(std::move(request));
  Interrupt();
  std::erase(skipped_ids_, request.id);
  upload_ = Upload{std::move(request), size};
}

void Assembler::Append(const std::string& id, std::string_view chunk) {
  if (chunk.empty()) return;
  if (!upload_ || !Expects(id)) {
    return RefuseChunk(id,
                       {Reason::kInvalidRequest,
                        "a chunk came with no upload of its id in progress; send an upload, then "
                        "exactly the bytes that it announces"});
  }
  Upload& upload = *upload_;
  if (chunk.size() > upload.total_bytes() - upload.received_bytes) {
    return Interrupt(fmt::format("a chunk of {} bytes overran the end", chunk.size()));
  }
  Request& request = upload.request;
  try {
    std::string_view rest = chunk;
    Fill(request.image.data, upload.size.image_bytes, rest);
    if (request.mask) Fill(request.mask->data, upload.size.mask_bytes, rest);
  } catch (const std::bad_alloc&) {
    return Interrupt("the server ran out of memory", Reason::kOutOfMemory);
  }
  upload.received_bytes += chunk.size();
  if (upload.received_bytes < upload.total_bytes()) return;
  Request whole = std::move(request);
  upload_.reset();
  complete_(std::move(whole));
}

void Assembler::Refuse(const std::string& id, const Error& error) {
  Interrupt();
  FailAndSkip(id, error);
}

void Assembler::RefuseChunk(const std::string& id, const Error& error) {
  if (Expects(id)) {
    upload_.reset();
  } else if (std::ranges::find(skipped_ids_, id) != skipped_ids_.end()) {
    return;
  }
  Refuse(id, error);
}

void Assembler::Interrupt(std::string_view cause, Reason reason) {
  if (!upload_) return;
  const Error error(reason, fmt::format("{} when the upload had {} of its {} bytes", cause,
                                        upload_->received_bytes, upload_->total_bytes()));
  std::string id = std::move(upload_->request.id);
  upload_.reset();
  FailAndSkip(std::move(id), error);
}

void Assembler::FailAndSkip(std::string id, const Error& error) {
  if (skipped_ids_.size() == kMostSkippedIds) skipped_ids_.pop_front();
  skipped_ids_.push_back(id);
  fail_(std::move(id), error);
}

}  // namespace fovea::server
