#include "fovea/rpc/responses.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "fovea/convert/options.h"
#include "fovea/core/version.h"
#include "fovea/v1/service.pb.h"

namespace fovea::server {
namespace {

constexpr size_t kLongestMessage = 1024;

// Protocol Buffers' wire format, as a list of slices. Generated classes would copy each array
// twice, into a string and out again.
class WireWriter {
 public:
  size_t size() const { return size_; }

  void AddNumber(int field, uint64_t value) { AddHead(field << 3, value); }

  void AddBytes(int field, grpc::Slice bytes) {
    if (bytes.size() == 0) return;
    AddHead(field << 3 | kLengthDelimited, bytes.size());
    Add(std::move(bytes));
  }

  void AddMessage(int field, WireWriter message) {
    AddHead(field << 3 | kLengthDelimited, message.size());
    for (grpc::Slice& slice : message.slices_) Add(std::move(slice));
  }

  grpc::ByteBuffer Finish() const { return {slices_.data(), slices_.size()}; }

 private:
  static constexpr int kLengthDelimited = 2;

  void AddHead(uint32_t tag, uint64_t value) {
    using google::protobuf::io::CodedOutputStream;
    std::array<uint8_t, 16> head{};
    const uint8_t* const end = CodedOutputStream::WriteVarint64ToArray(
        value, CodedOutputStream::WriteTagToArray(tag, head.data()));
    Add(grpc::Slice(head.data(), end - head.data()));
  }

  void Add(grpc::Slice slice) {
    size_ += slice.size();
    slices_.push_back(std::move(slice));
  }

  std::vector<grpc::Slice> slices_;
  size_t size_ = 0;
};

// Some rows of a column, as a slice that keeps the features alive for as long as gRPC needs it.
template <typename T>
grpc::Slice Lend(const Features& features, std::span<const T> column, size_t first, size_t count) {
  if (column.empty()) return {};
  using Owner = std::shared_ptr<const void>;
  const size_t width = column.size() / features.size();
  const std::span<const T> rows = column.subspan(first * width, count * width);
  return {const_cast<T*>(rows.data()), rows.size_bytes(),
          [](void* owner) { delete static_cast<Owner*>(owner); }, new Owner(features.storage)};
}

void WriteHeader(const Outcome& outcome, v1::ResultHeader& header) {
  const Features& features = outcome.image.features;
  header.set_width(outcome.image.size.width);
  header.set_height(outcome.image.size.height);
  header.set_exif_orientation(outcome.image.exif_orientation);
  header.set_feature_count(features.size());
  header.set_found_count(features.found_count);
  header.set_descriptor_type(static_cast<v1::DescriptorType>(features.descriptor_format.type));
  header.set_descriptor_length(features.descriptor_format.length);
  convert::WriteOptions(outcome.image.options, *header.mutable_options());
  header.set_descriptor_kind(features.descriptor_kind);
  header.set_device(Presentable(outcome.device));
  WriteDuration(outcome.timings.decode, *header.mutable_timings()->mutable_decode());
  WriteDuration(outcome.timings.queue, *header.mutable_timings()->mutable_queue());
  WriteDuration(outcome.timings.compute, *header.mutable_timings()->mutable_compute());
  if (const auto lowered = features.lowered_threshold) header.set_lowered_threshold(*lowered);
  for (const std::string& warning : outcome.image.warnings)
    header.add_warnings(Presentable(warning));
  header.set_version(std::string(Version()));
}

void WriteRow(const Features& features, size_t index, v1::Keypoint& row) {
  const Keypoint& keypoint = features.keypoints[index];
  row.set_x(keypoint.x);
  row.set_y(keypoint.y);
  row.set_size(keypoint.size);
  row.set_angle(keypoint.angle_deg);
  row.set_response(keypoint.response);
  row.set_octave(features.octaves[index]);
  row.set_class_id(features.class_ids[index]);
  if (!features.source_indices.empty()) row.set_source_index(features.source_indices[index]);
  if (!features.affine_frames.empty()) {
    for (const float value : features.affine_frames[index]) row.add_affine_frame(value);
  }

  const DescriptorFormat format = features.descriptor_format;
  const auto bytes = features.descriptors.subspan(index * format.bytes(), format.bytes());
  for (size_t i = 0; i < format.length; ++i) {
    auto value = static_cast<float>(std::to_integer<int>(bytes[i]));
    if (format.type == DescriptorType::kFloat32) {
      std::memcpy(&value, &bytes[i * sizeof(float)], sizeof(float));
    }
    row.add_descriptor_values(value);
  }
}

// Serialises a response of the right type for the call, which `fill` completes.
template <typename Fill>
grpc::ByteBuffer Wrap(Response::Envelope envelope, const std::string& id, Fill fill) {
  if (envelope == Response::Envelope::kExtract) {
    v1::ExtractResponse message;
    fill(message);
    return Serialize(message);
  }
  v1::ExtractBatchResponse message;
  message.set_id(id);
  fill(message);
  return Serialize(message);
}

}  // namespace

grpc::StatusCode CodeOf(Reason reason) {
  switch (reason) {
    case Reason::kInvalidRequest:
    case Reason::kInvalidOption:
    case Reason::kInvalidImage:
    case Reason::kUnsupportedFormat:
    case Reason::kInvalidMask:
    case Reason::kInvalidKeypoints:
    case Reason::kInvalidDescriptors:
    case Reason::kLimitExceeded:
      return grpc::INVALID_ARGUMENT;
    case Reason::kNotBuilt:
      return grpc::UNIMPLEMENTED;
    case Reason::kOverloaded:
    case Reason::kOutOfMemory:
      return grpc::RESOURCE_EXHAUSTED;
    case Reason::kDeviceFault:
    case Reason::kUnavailable:
      return grpc::UNAVAILABLE;
    case Reason::kCancelled:
      return grpc::CANCELLED;
    case Reason::kDeadlineExceeded:
      return grpc::DEADLINE_EXCEEDED;
    case Reason::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Reason::kInternal:
      break;
  }
  return grpc::INTERNAL;
}

std::string NameOf(grpc::StatusCode code) {
  static constexpr std::array kNames = {"OK",
                                        "CANCELLED",
                                        "UNKNOWN",
                                        "INVALID_ARGUMENT",
                                        "DEADLINE_EXCEEDED",
                                        "NOT_FOUND",
                                        "ALREADY_EXISTS",
                                        "PERMISSION_DENIED",
                                        "RESOURCE_EXHAUSTED",
                                        "FAILED_PRECONDITION",
                                        "ABORTED",
                                        "OUT_OF_RANGE",
                                        "UNIMPLEMENTED",
                                        "INTERNAL",
                                        "UNAVAILABLE",
                                        "DATA_LOSS",
                                        "UNAUTHENTICATED"};
  return kNames.at(code);
}

const std::string& NameOf(Reason reason) {
  return v1::ErrorReason_Name(static_cast<v1::ErrorReason>(reason));
}

bool IsTransient(Reason reason) {
  return CodeOf(reason) == grpc::RESOURCE_EXHAUSTED || CodeOf(reason) == grpc::UNAVAILABLE;
}

std::string Presentable(std::string text) {
  if (text.size() > kLongestMessage) text = text.substr(0, kLongestMessage) + "...";
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

void WriteDuration(Seconds seconds, google::protobuf::Duration& message) {
  message = google::protobuf::util::TimeUtil::NanosecondsToDuration(
      std::chrono::round<std::chrono::nanoseconds>(seconds).count());
}

void WriteError(const Outcome& outcome, Seconds retry_delay, v1::Error& message) {
  const Error& error = outcome.error.value();
  message.set_code(CodeOf(error.reason()));
  message.set_reason(static_cast<v1::ErrorReason>(error.reason()));
  message.set_message(Presentable(error.what()));
  if (IsTransient(error.reason()) && !outcome.blamed)
    WriteDuration(retry_delay, *message.mutable_retry_delay());
}

grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

Response::Response(Outcome outcome, Envelope envelope, Seconds retry_delay)
    : outcome_(std::move(outcome)), envelope_(envelope), retry_delay_(retry_delay) {}

grpc::ByteBuffer Response::NextMessage() {
  if (!std::exchange(opened_, true)) return Opening();
  return outcome_.image.readable ? ReadableChunk() : PackedChunk();
}

grpc::ByteBuffer Response::Opening() const {
  if (!outcome_.error) {
    return Wrap(envelope_, outcome_.id,
                [&](auto& message) { WriteHeader(outcome_, *message.mutable_header()); });
  }
  v1::ExtractBatchResponse message;
  message.set_id(outcome_.id);
  WriteError(outcome_, retry_delay_, *message.mutable_error());
  return Serialize(message);
}

size_t Response::RowsThatFit(size_t row_bytes) const {
  return std::min(outcome_.image.features.size() - next_row_, kChunkBytes / row_bytes);
}

grpc::ByteBuffer Response::PackedChunk() {
  using Chunk = v1::FeatureChunk;
  const Features& features = outcome_.image.features;
  const size_t frame_bytes = features.affine_frames.empty() ? 0 : sizeof(AffineFrame);
  const size_t count = RowsThatFit(sizeof(Keypoint) + 3 * sizeof(int32_t) + frame_bytes +
                                   features.descriptor_format.bytes());
  const size_t first = std::exchange(next_row_, next_row_ + count);
  const auto rows = [&](auto column) { return Lend(features, column, first, count); };

  WireWriter chunk;
  chunk.AddNumber(Chunk::kCountFieldNumber, count);
  chunk.AddBytes(Chunk::kKeypointsFieldNumber, rows(features.keypoints));
  chunk.AddBytes(Chunk::kOctavesFieldNumber, rows(features.octaves));
  chunk.AddBytes(Chunk::kClassIdsFieldNumber, rows(features.class_ids));
  chunk.AddBytes(Chunk::kDescriptorsFieldNumber, rows(features.descriptors));
  chunk.AddBytes(Chunk::kSourceIndicesFieldNumber, rows(features.source_indices));
  chunk.AddBytes(Chunk::kAffineFramesFieldNumber, rows(features.affine_frames));

  WireWriter message;
  if (envelope_ == Envelope::kExtract) {
    message.AddMessage(v1::ExtractResponse::kChunkFieldNumber, std::move(chunk));
  } else {
    message.AddBytes(v1::ExtractBatchResponse::kIdFieldNumber, grpc::Slice(outcome_.id));
    message.AddMessage(v1::ExtractBatchResponse::kChunkFieldNumber, std::move(chunk));
  }
  return message.Finish();
}

grpc::ByteBuffer Response::ReadableChunk() {
  constexpr size_t kMostBytesBesideDescriptor = 96;
  const Features& features = outcome_.image.features;
  const size_t count =
      RowsThatFit(kMostBytesBesideDescriptor + features.descriptor_format.length * sizeof(float));
  return Wrap(envelope_, outcome_.id, [&](auto& message) {
    v1::FeatureChunk& chunk = *message.mutable_chunk();
    chunk.set_count(count);
    for (size_t i = 0; i < count; ++i) WriteRow(features, next_row_++, *chunk.add_rows());
  });
}

}  // namespace fovea::server
