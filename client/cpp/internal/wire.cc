#include "fovea/client/internal/wire.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "fovea/client/internal/retry.h"
#include "fovea/convert/options.h"
#include "fovea/core/error.h"

namespace fovea::client::internal {
namespace {

constexpr size_t kUploadChunkBytes = size_t{1} << 20;
// The tags and lengths of a chunk's two fields.
constexpr size_t kChunkFramingBytes = 8;
// A header is not believed beyond this, until its chunks have arrived.
constexpr size_t kMaxReservedBytes = size_t{256} << 20;

DescriptorFormat FormatOf(const v1::ResultHeader& header) {
  if (header.descriptor_type() == v1::DESCRIPTOR_TYPE_UNSPECIFIED) return {};
  return {static_cast<DescriptorType>(header.descriptor_type()), header.descriptor_length()};
}

template <typename T>
void AppendRows(std::vector<T>& array, const std::string& bytes, size_t rows, size_t row_bytes) {
  if (bytes.size() != rows * row_bytes) Malformed("a chunk's arrays do not match its count");
  if (bytes.empty()) return;
  const size_t old_size = array.size();
  array.resize(old_size + bytes.size() / sizeof(T));
  std::memcpy(&array[old_size], bytes.data(), bytes.size());
}

v1::ExtractBatchRequest Announce(const v1::ExtractBatchRequest& whole) {
  const v1::ExtractRequest& request = whole.request();
  const auto copy_layout = [](const v1::Image& from, v1::Image* to) {
    if (from.has_raw()) *to->mutable_raw() = from.raw();
  };
  v1::ExtractBatchRequest message;
  message.set_id(whole.id());
  message.mutable_upload()->set_image_bytes(request.image().data().size());
  message.mutable_upload()->set_mask_bytes(request.mask().data().size());
  v1::ExtractRequest& rest = *message.mutable_upload()->mutable_request();
  *rest.mutable_options() = request.options();
  copy_layout(request.image(), rest.mutable_image());
  if (request.has_mask()) copy_layout(request.mask(), rest.mutable_mask());
  if (request.has_keypoints()) *rest.mutable_keypoints() = request.keypoints();
  return message;
}

}  // namespace

void Malformed(std::string_view what) {
  throw Error(Reason::kInternal, fmt::format("the server's answer is malformed: {}", what));
}

v1::ExtractRequest ToMessage(Request request) {
  v1::ExtractRequest message;
  *message.mutable_image() = std::move(request.image);
  *message.mutable_options() = std::move(request.options);
  if (request.mask) *message.mutable_mask() = *std::move(request.mask);
  if (request.keypoints) *message.mutable_keypoints() = *std::move(request.keypoints);
  return message;
}

Request FromMessage(v1::ExtractRequest message) {
  Request request = {std::move(*message.mutable_image()), std::move(*message.mutable_options())};
  if (message.has_mask()) request.mask = std::move(*message.mutable_mask());
  if (message.has_keypoints()) request.keypoints = std::move(*message.mutable_keypoints());
  return request;
}

v1::ExtractBatchRequest ToBatchMessage(size_t index, Request request) {
  v1::ExtractBatchRequest message;
  message.set_id(std::to_string(index));
  *message.mutable_request() = ToMessage(std::move(request));
  return message;
}

size_t IndexOf(const std::string& id) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(id.data(), id.data() + id.size(), index);
  if (error != std::errc() || end != id.data() + id.size()) Malformed("an id is not one of ours");
  return index;
}

bool WriteInChunks(const v1::ExtractBatchRequest& whole, size_t max_message_bytes,
                   const std::function<bool(const v1::ExtractBatchRequest&)>& write) {
  if (whole.ByteSizeLong() <= max_message_bytes) return write(whole);

  v1::ExtractBatchRequest message = Announce(whole);
  const size_t overhead = whole.id().size() + kChunkFramingBytes;
  if (const size_t needed = std::max(message.ByteSizeLong(), overhead + 1);
      needed > max_message_bytes) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("the keypoints and options take {} bytes, and the server accepts {} in "
                            "a message; supply fewer keypoints at a time",
                            needed, max_message_bytes));
  }
  if (!write(message)) return false;

  const size_t chunk_bytes = std::min(kUploadChunkBytes, max_message_bytes - overhead);
  for (const v1::Image* image : {&whole.request().image(), &whole.request().mask()}) {
    for (size_t at = 0; at < image->data().size(); at += chunk_bytes) {
      message.mutable_chunk()->assign(image->data(), at, chunk_bytes);
      if (!write(message)) return false;
    }
  }
  return true;
}

void Throw(const v1::Error& error) {
  // A newer server may have reasons that this release lacks.
  const bool known =
      v1::ErrorReason_IsValid(error.reason()) && error.reason() != v1::ERROR_REASON_UNSPECIFIED;
  const Reason reason = known ? static_cast<Reason>(error.reason()) : Reason::kInternal;
  // The server's deadline may be its stall timeout, met while this process was paused. Our own
  // deadline ends the retries anyway.
  const bool may_pass = error.has_retry_delay() || reason == Reason::kOverloaded ||
                        reason == Reason::kUnavailable || reason == Reason::kDeadlineExceeded;
  if (!may_pass) throw Error(reason, error.message());
  constexpr int64_t kDaySeconds = 86'400;
  const auto delay =
      std::chrono::seconds(std::clamp<int64_t>(error.retry_delay().seconds(), 0, kDaySeconds)) +
      std::chrono::nanoseconds(error.retry_delay().nanos());
  throw TransientError(reason, error.message(), std::chrono::ceil<milliseconds>(delay));
}

Result MakeResult(v1::ResultHeader header, FeatureArrays arrays) {
  // Release 0.1 did not state it.
  if (header.descriptor_kind().empty())
    header.set_descriptor_kind(convert::KindOf(header.options()));
  const auto storage = std::make_shared<const FeatureArrays>(std::move(arrays));
  Features features = {.keypoints = storage->keypoints,
                       .octaves = storage->octaves,
                       .class_ids = storage->class_ids,
                       .source_indices = storage->source_indices,
                       .affine_frames = storage->affine_frames,
                       .descriptors = storage->descriptors,
                       .descriptor_format = FormatOf(header),
                       .found_count = header.found_count(),
                       .storage = storage,
                       .descriptor_kind = header.descriptor_kind()};
  if (header.has_lowered_threshold()) features.lowered_threshold = header.lowered_threshold();
  return {std::move(header), std::move(features)};
}

std::optional<Result> ResultAssembler::Add(const v1::ExtractResponse& response) {
  return AddPart(response);
}

std::optional<Result> ResultAssembler::Add(const v1::ExtractBatchResponse& response) {
  if (open_ && response.id() != id_) Malformed("two results are interleaved");
  id_ = response.id();
  return AddPart(response);
}

template <typename Response>
std::optional<Result> ResultAssembler::AddPart(const Response& response) {
  if (response.has_header()) Open(response.header());
  if (response.has_chunk()) Append(response.chunk());
  if (!open_ || arrays_.keypoints.size() < header_.feature_count()) return std::nullopt;
  open_ = false;
  return MakeResult(std::move(header_), std::exchange(arrays_, {}));
}

void ResultAssembler::Open(const v1::ResultHeader& header) {
  if (open_) Malformed("a result ends early");
  open_ = true;
  header_ = header;
  const size_t row_bytes = FormatOf(header).bytes();
  const size_t rows =
      std::min<size_t>(header.feature_count(), kMaxReservedBytes / (sizeof(Keypoint) + row_bytes));
  arrays_.keypoints.reserve(rows);
  arrays_.octaves.reserve(rows);
  arrays_.class_ids.reserve(rows);
  arrays_.descriptors.reserve(rows * row_bytes);
}

void ResultAssembler::Append(const v1::FeatureChunk& chunk) {
  if (!open_) Malformed("a chunk has no header");
  const size_t rows = chunk.count();
  if (arrays_.keypoints.size() + rows > header_.feature_count()) {
    Malformed("a result has more rows than its header says");
  }
  AppendRows(arrays_.keypoints, chunk.keypoints(), rows, sizeof(Keypoint));
  AppendRows(arrays_.octaves, chunk.octaves(), rows, sizeof(int32_t));
  AppendRows(arrays_.class_ids, chunk.class_ids(), rows, sizeof(int32_t));
  AppendRows(arrays_.descriptors, chunk.descriptors(), rows, FormatOf(header_).bytes());
  if (header_.options().sift().affine()) {
    AppendRows(arrays_.affine_frames, chunk.affine_frames(), rows, sizeof(AffineFrame));
  }
  if (!chunk.source_indices().empty() || !arrays_.source_indices.empty()) {
    AppendRows(arrays_.source_indices, chunk.source_indices(), rows, sizeof(int32_t));
    if (arrays_.source_indices.size() != arrays_.keypoints.size()) {
      Malformed("only some rows have a source index");
    }
  }
}

}  // namespace fovea::client::internal
