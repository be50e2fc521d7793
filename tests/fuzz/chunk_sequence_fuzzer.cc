// Any sequence of a batch's messages: each image is answered exactly once, and an upload that
// completes has exactly the bytes that were sent for it.

#include <set>
#include <string>
#include <utility>

#include "choices.h"
#include "fovea/pipeline/assembler.h"

namespace fovea::server {
namespace {

class Stream {
 public:
  void Step(Choices& input) {
    const std::string id(1, static_cast<char>('a' + input.Below(24)));
    const Error invalid(Reason::kInvalidOption, "invalid");
    const bool expected = assembler_.uploading() && id == upload_id_;
    switch (input.Below(10)) {
      case 0:
        Open(id);
        return assembler_.Add({.id = id, .readable = true});
      case 1:
        Open(id);
        return assembler_.Refuse(id, invalid);
      case 2:
        return assembler_.Interrupt();
      case 3:
        if (!expected) stray_ = id;
        return assembler_.RefuseChunk(id, invalid);
      case 4:
      case 5:
        return Begin(id, input);
      default:
        const std::string chunk = input.Bytes(input.Below(40));
        if (expected) sent_ += chunk;
        if (!expected) stray_ = id;
        assembler_.Append(id, chunk);
    }
  }

  // Only an upload in progress may be unanswered.
  void Check() {
    stray_.clear();
    Require(unanswered_.size() == (assembler_.uploading() ? 1 : 0));
    if (assembler_.uploading()) Require(sent_.size() < size_.image_bytes + size_.mask_bytes);
  }

 private:
  void Open(const std::string& id) { unanswered_.insert(id); }

  void Begin(const std::string& id, Choices& input) {
    Request request{.id = id};
    if (input.Below(2) == 1) request.mask.emplace();
    if (input.Below(10) == 9) request.image.data = "must be empty";
    size_ = {input.Below(60), input.Below(20)};
    upload_id_ = id;
    sent_.clear();
    Open(id);
    assembler_.Begin(std::move(request), size_);
  }

  void Answer(const std::string& id) {
    const auto open = unanswered_.find(id);
    if (open == unanswered_.end()) return Require(std::exchange(stray_, "") == id);
    unanswered_.erase(open);
  }

  void Completed(const Request& request) {
    Require(unanswered_.contains(request.id));
    Answer(request.id);
    if (request.readable) return;  // It came whole.
    Require(request.id == upload_id_ && request.image.data.size() == size_.image_bytes);
    Require(sent_.size() == size_.image_bytes + size_.mask_bytes);
    Require(request.image.data + (request.mask ? request.mask->data : "") == sent_);
  }

  Assembler assembler_{[this](const Request& request) { Completed(request); },
                       [this](const std::string& id, const Error& /*error*/) { Answer(id); }};
  std::multiset<std::string> unanswered_;
  std::string stray_;  // A chunk that belongs to no upload may get one error of its own.
  std::string upload_id_;
  UploadSize size_;
  std::string sent_;
};

}  // namespace
}  // namespace fovea::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fovea::server::Choices input{{reinterpret_cast<const char*>(data), size}};
  fovea::server::Stream stream;
  while (!input.rest.empty()) {
    stream.Step(input);
    stream.Check();
  }
  return 0;
}
