#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/pipeline/request.h"

namespace fovea::server {

// Turns the messages of a stream into whole requests. Whatever their order, each request or upload
// is either completed or failed, once, and the rest of a failed upload is passed over.
//
// One thread at a time may call it.
class Assembler {
 public:
  using Complete = std::function<void(Request)>;
  using Fail = std::function<void(std::string id, const Error&)>;

  Assembler(Complete complete, Fail fail);

  // A message for each: a whole request, the start of an upload whose size has been checked against
  // the limits, the next bytes of one, and a request or upload that was found to be invalid.
  void Add(Request request);
  void Begin(Request request, UploadSize size);
  void Append(const std::string& id, std::string_view chunk);
  void Refuse(const std::string& id, const Error& error);

  // A chunk that was found to be invalid, which fails its upload.
  void RefuseChunk(const std::string& id, const Error& error);

  // Fails the upload in progress, if there is one. `cause` says what came in place of its data.
  void Interrupt(std::string_view cause = "another image began",
                 Reason reason = Reason::kInvalidRequest);

  bool uploading() const { return upload_.has_value(); }
  // Of the upload in progress. Memory that has yet to be written to is not resident.
  size_t held_bytes() const { return upload_ ? upload_->request.bytes() : 0; }
  size_t missing_bytes() const {
    return upload_ ? upload_->total_bytes() - upload_->received_bytes : 0;
  }

 private:
  struct Upload {
    Request request;
    UploadSize size;
    uint64_t received_bytes = 0;

    uint64_t total_bytes() const { return size.image_bytes + size.mask_bytes; }
  };

  bool Expects(const std::string& id) const { return upload_ && upload_->request.id == id; }
  void FailAndSkip(std::string id, const Error& error);

  Complete complete_;
  Fail fail_;
  std::optional<Upload> upload_;
  std::deque<std::string> skipped_ids_;  // The latest failures, whose chunks may still come.
};

}  // namespace fovea::server
