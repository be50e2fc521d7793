// Between the library's types and fovea.v1's messages. Nothing here knows gRPC.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/client/request.h"
#include "fovea/v1/service.pb.h"

namespace fovea::client::internal {

inline constexpr size_t kKeypointColumns = 5;

// Arrays are copied as they are between memory, messages and files.
static_assert(sizeof(Keypoint) == kKeypointColumns * sizeof(float));
static_assert(std::endian::native == std::endian::little);

// Throws Error(kInternal), which says what is wrong with the server's answer.
[[noreturn]] void Malformed(std::string_view what);

v1::ExtractRequest ToMessage(Request request);
Request FromMessage(v1::ExtractRequest message);

// An image's id on a stream is its index, so that no file name leaves the machine.
v1::ExtractBatchRequest ToBatchMessage(size_t index, Request request);
size_t IndexOf(const std::string& id);

// Passes `whole` to `write`, as an Upload and its chunks if it is longer than `max_message_bytes`.
// Returns false as soon as `write` does. Throws Error(kLimitExceeded), having written nothing, if
// the request is too long even without its image and mask.
bool WriteInChunks(const v1::ExtractBatchRequest& whole, size_t max_message_bytes,
                   const std::function<bool(const v1::ExtractBatchRequest&)>& write);

// Throws a TransientError if the request is worth sending again, and otherwise an Error.
[[noreturn]] void Throw(const v1::Error& error);

// What a Features points into.
struct FeatureArrays {
  std::vector<Keypoint> keypoints;
  std::vector<int32_t> octaves;
  std::vector<int32_t> class_ids;
  std::vector<int32_t> source_indices;
  std::vector<AffineFrame> affine_frames;
  std::vector<std::byte> descriptors;
};

Result MakeResult(v1::ResultHeader header, FeatureArrays arrays);

// Joins headers and chunks into results. Throws Error(kInternal) if they do not fit together.
class ResultAssembler {
 public:
  // Each returns the result that this response completes, if any.
  std::optional<Result> Add(const v1::ExtractResponse& response);
  std::optional<Result> Add(const v1::ExtractBatchResponse& response);

 private:
  template <typename Response>
  std::optional<Result> AddPart(const Response& response);
  void Open(const v1::ResultHeader& header);
  void Append(const v1::FeatureChunk& chunk);

  bool open_ = false;
  std::string id_;
  v1::ResultHeader header_;
  FeatureArrays arrays_;
};

}  // namespace fovea::client::internal
