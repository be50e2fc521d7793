#include "fovea/rpc/requests.h"

#include <fmt/core.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <bit>
#include <cstring>
#include <utility>

#include "fovea/convert/options.h"
#include "fovea/v1/service.pb.h"

namespace fovea::server {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays are copied as they are");

constexpr size_t kLongestId = 4096;

template <typename Message>
Message Parse(grpc::ByteBuffer& bytes) {
  Message message;
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !message.ParseFromZeroCopyStream(&reader)) {
    throw Error(Reason::kInvalidRequest,
                fmt::format("the message is not a valid {}; strings must be UTF-8",
                            Message::descriptor()->full_name()));
  }
  return message;
}

void CheckMessageSize(
    uint64_t bytes, uint64_t most,
    std::string_view cure = "upload the image in smaller chunks through ExtractBatch") {
  if (bytes <= most) return;
  throw Error(Reason::kLimitExceeded,
              fmt::format("the message has {} bytes but the limit is {}; {}", bytes, most, cure));
}

void CheckId(const std::string& id) {
  if (id.size() <= kLongestId) return;
  throw Error(Reason::kInvalidRequest,
              fmt::format("an id has {} bytes; the limit is {}, and an answer repeats no more",
                          id.size(), kLongestId));
}

Payload TakePayload(v1::Image& message) {
  Payload payload{std::move(*message.mutable_data())};
  if (message.has_raw()) {
    const v1::RawLayout& raw = message.raw();
    payload.raw = {raw.width(), raw.height(), raw.stride_bytes(),
                   static_cast<image::PixelFormat>(raw.format())};
  }
  return payload;
}

size_t CountRows(std::string_view name, const std::string& bytes, size_t row_bytes) {
  if (bytes.size() % row_bytes == 0) return bytes.size() / row_bytes;
  throw Error(Reason::kInvalidKeypoints,
              fmt::format("keypoints.{} has {} bytes, which is not a whole number of {}-byte rows",
                          name, bytes.size(), row_bytes));
}

std::vector<int32_t> ReadIntegers(std::string_view name, const std::string& bytes) {
  std::vector<int32_t> values(CountRows(name, bytes, sizeof(int32_t)));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

KeypointColumns ReadKeypoints(const v1::SuppliedKeypoints& message) {
  if (message.columns() < 3 || message.columns() > 5) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("keypoints.columns is {}; it must be 3 (x, y, size), 4 (and angle) or "
                            "5 (and response)",
                            message.columns()));
  }
  const size_t row_bytes = message.columns() * sizeof(float);
  std::vector<Keypoint> keypoints(CountRows("keypoints", message.keypoints(), row_bytes));
  for (size_t i = 0; i < keypoints.size(); ++i) {
    std::memcpy(static_cast<void*>(&keypoints[i]), &message.keypoints()[i * row_bytes], row_bytes);
  }
  KeypointColumns columns = {std::move(keypoints), ReadIntegers("octaves", message.octaves()),
                             ReadIntegers("class_ids", message.class_ids())};
  if (!message.has_detected_octaves()) return columns;
  if (!columns.octaves.empty()) {
    throw Error(Reason::kInvalidKeypoints,
                "keypoints has both octaves and detected_octaves; send only one of them");
  }
  const v1::DetectedOctaves& detected = message.detected_octaves();
  columns.octaves = ReadIntegers("detected_octaves.octaves", detected.octaves());
  columns.octaves_were_detected = true;
  if (detected.has_options()) columns.detected_with = convert::ReadOptions(detected.options());
  return columns;
}

Request TakeRequest(std::string id, v1::ExtractRequest& message) {
  Request request{.id = std::move(id),
                  .image = TakePayload(*message.mutable_image()),
                  .options = convert::ReadOptions(message.options()),
                  .readable = message.readable()};
  if (message.has_mask()) request.mask = TakePayload(*message.mutable_mask());
  if (message.has_keypoints()) request.keypoints = ReadKeypoints(message.keypoints());
  return request;
}

Request TakeWholeRequest(std::string id, v1::ExtractRequest& message) {
  if (!message.has_image()) {
    throw Error(Reason::kInvalidRequest, "the request has no image; set image.data");
  }
  return TakeRequest(std::move(id), message);
}

// The longest start of `id` that is allowed and does not split a character.
std::string Shorten(const std::string& id) {
  size_t length = std::min(id.size(), kLongestId);
  while (length < id.size() && (id[length] & 0xC0) == 0x80) --length;
  return id.substr(0, length);
}

SetStart TakeSetStart(v1::DescriptorSet& set) {
  const std::string& bytes = set.keypoints();
  if (bytes.size() % sizeof(ImagePoint) != 0) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("its keypoints have {} bytes; each row needs an x and a y as float32",
                            bytes.size()));
  }
  std::vector<ImagePoint> keypoints(bytes.size() / sizeof(ImagePoint));
  if (!bytes.empty()) std::memcpy(static_cast<void*>(keypoints.data()), bytes.data(), bytes.size());
  return {{static_cast<DescriptorType>(set.descriptor_type()), set.descriptor_length()},
          set.count(),
          std::move(*set.mutable_descriptors()),
          std::move(keypoints),
          convert::ReadCamera(set.camera())};
}

void FeedSets(v1::MatchRequest& message, uint64_t bytes, uint64_t most_bytes,
              DescriptorSetStore& sets) {
  const std::string& id = message.id();
  if (id.size() > kLongestId) return sets.Interrupt();  // A pair that names it will say so.
  if (message.has_release()) return sets.Release(id);
  try {
    CheckMessageSize(bytes, most_bytes, "send the set in smaller chunks");
    if (message.has_chunk()) return sets.Append(id, message.chunk());
    sets.Begin(id, TakeSetStart(*message.mutable_set()));
  } catch (const Error& error) {
    if (message.has_set()) sets.Release(id);
    sets.Refuse(id, error);
  }
}

}  // namespace

void FeedExtract(grpc::ByteBuffer& bytes, std::span<const std::byte> shared_pixels,
                 uint64_t max_message_bytes, ExtractSession& session) {
  try {
    CheckMessageSize(bytes.Length(), max_message_bytes);
    auto message = Parse<v1::ExtractRequest>(bytes);
    Request request = TakeWholeRequest("", message);
    // A file's parser must not read bytes that can change behind its checks.
    if (!shared_pixels.empty() && !(request.image.raw && request.image.data.empty())) {
      throw Error(Reason::kInvalidRequest,
                  "with pixels in shared memory, set image.raw and leave image.data empty");
    }
    request.image.shared = shared_pixels;
    session.Add(std::move(request));
  } catch (const Error& error) {
    session.Refuse("", error);
  }
}

void FeedBatch(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, ExtractSession& session) {
  session.NoteMessage(bytes.Length());
  auto message = Parse<v1::ExtractBatchRequest>(bytes);
  const std::string id = Shorten(message.id());
  try {
    CheckMessageSize(bytes.Length(), max_message_bytes);
    if (message.has_chunk()) return session.Append(id, message.chunk());
    CheckId(message.id());
    if (message.has_request()) return session.Add(TakeWholeRequest(id, *message.mutable_request()));
    if (!message.has_upload()) {
      throw Error(Reason::kInvalidRequest, "the message has no request, upload or chunk");
    }
    v1::Upload& upload = *message.mutable_upload();
    session.Begin(TakeRequest(id, *upload.mutable_request()),
                  {upload.image_bytes(), upload.mask_bytes()});
  } catch (const Error& error) {
    if (message.has_chunk()) return session.RefuseChunk(id, error);
    session.Refuse(id, error);
  }
}

void FeedMatch(grpc::ByteBuffer& bytes, uint64_t max_message_bytes, MatchSession& session) {
  session.NoteMessage(bytes.Length());
  auto message = Parse<v1::MatchRequest>(bytes);
  if (message.has_set() || message.has_chunk() || message.has_release()) {
    return FeedSets(message, bytes.Length(), max_message_bytes, session.sets());
  }
  try {
    if (!message.has_pair()) {
      throw Error(Reason::kInvalidRequest, "the message has no set, chunk, release or pair");
    }
    const v1::MatchPair& pair = message.pair();
    for (const std::string* id : {&message.id(), &pair.query(), &pair.train()}) CheckId(*id);
    session.Add(
        message.id(), pair.query(), pair.train(), convert::ReadOptions(pair.options()),
        pair.has_verify() ? std::optional(convert::ReadOptions(pair.verify())) : std::nullopt);
  } catch (const Error& error) {
    session.Refuse(Shorten(message.id()), error);
  }
}

}  // namespace fovea::server
