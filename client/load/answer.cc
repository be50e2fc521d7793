#include "fovea/load/answer.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <utility>

#define XXH_INLINE_ALL
#ifdef __SANITIZE_ADDRESS__
#define XXH_NO_INLINE_HINTS 1  // GCC cannot force this inlining at -Og.
#endif
#include <xxhash.h>

#include "fovea/core/error.h"

namespace fovea::load {
namespace {

using google::protobuf::io::CodedInputStream;
// Parsing a chunk would copy its arrays, which costs the load tester more than receiving them. No
// public part of protobuf skips a field or reads a nested message, so this file alone uses this.
using Wire = google::protobuf::internal::WireFormatLite;

constexpr uint32_t NestedTag(int field) {
  return Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED);
}

// 0 is no field's tag.
struct Tags {
  uint32_t id = 0;
  uint32_t header = 0;
  uint32_t chunk = 0;
  uint32_t error = 0;
};
constexpr Tags kSingleTags = {.header = NestedTag(v1::ExtractResponse::kHeaderFieldNumber),
                              .chunk = NestedTag(v1::ExtractResponse::kChunkFieldNumber)};
constexpr Tags kBatchTags = {.id = NestedTag(v1::ExtractBatchResponse::kIdFieldNumber),
                             .header = NestedTag(v1::ExtractBatchResponse::kHeaderFieldNumber),
                             .chunk = NestedTag(v1::ExtractBatchResponse::kChunkFieldNumber),
                             .error = NestedTag(v1::ExtractBatchResponse::kErrorFieldNumber)};

void Require(bool condition, const char* otherwise = "a response cannot be parsed") {
  if (!condition) throw Error(Reason::kInternal, otherwise);
}

void HashArray(CodedInputStream& input, XXH3_state_t& hash) {
  int left = 0;
  Require(input.ReadVarintSizeAsInt(&left));
  while (left > 0) {
    const void* data = nullptr;
    int size = 0;
    Require(input.GetDirectBufferPointer(&data, &size));
    size = std::min(size, left);
    XXH3_64bits_update(&hash, data, size);
    input.Skip(size);
    left -= size;
  }
}

}  // namespace

std::optional<Answer> AnswerReader::Add(google::protobuf::io::ZeroCopyInputStream& response) {
  const Tags& tags = method_ == Method::kSingle ? kSingleTags : kBatchTags;
  const bool was_open = open_.has_value();
  CodedInputStream input(&response);
  std::string id;
  while (const uint32_t tag = input.ReadTag()) {
    if (tag == tags.id) {
      Require(Wire::ReadString(&input, &id));
    } else if (tag == tags.header || tag == tags.error) {
      Require(!open_, "a result ends early");
      open_.emplace();
      rows_ = 0;
      Require(tag == tags.header ? Wire::ReadMessage(&input, &open_->header)
                                 : Wire::ReadMessage(&input, &open_->error.emplace()));
    } else if (tag == tags.chunk) {
      Require(open_.has_value(), "a chunk has no header");
      ReadChunk(input);
    } else {
      Require(Wire::SkipField(&input, tag));
    }
  }
  Require(input.ConsumedEntireMessage());
  if (!open_) return std::nullopt;
  Require(!was_open || id == open_->id, "two results are interleaved");
  Require(rows_ <= open_->header.feature_count(), "a result has more rows than its header says");
  open_->id = std::move(id);
  open_->bytes += input.CurrentPosition();
  if (rows_ < open_->header.feature_count()) return std::nullopt;
  return std::exchange(open_, std::nullopt);
}

void AnswerReader::ReadChunk(CodedInputStream& input) {
  constexpr uint32_t kCountTag =
      Wire::MakeTag(v1::FeatureChunk::kCountFieldNumber, Wire::WIRETYPE_VARINT);
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  XXH3_64bits_update(&hash, &open_->digest, sizeof(open_->digest));
  const CodedInputStream::Limit limit = input.ReadLengthAndPushLimit();
  while (const uint32_t tag = input.ReadTag()) {
    if (uint32_t count = 0; tag == kCountTag) {
      Require(input.ReadVarint32(&count));
      rows_ += count;
    } else if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED) {
      HashArray(input, hash);
    } else {
      Require(Wire::SkipField(&input, tag));
    }
  }
  Require(input.BytesUntilLimit() == 0);
  input.PopLimit(limit);
  open_->digest = XXH3_64bits_digest(&hash);
}

}  // namespace fovea::load
