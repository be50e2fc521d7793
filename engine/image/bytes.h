// Reading numbers and signatures out of untrusted bytes.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace fovea::image {

using Bytes = std::span<const std::byte>;

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

// What follows `offset`, which may lie beyond the end.
inline Bytes From(Bytes bytes, uint64_t offset) {
  return offset < bytes.size() ? bytes.subspan(offset) : Bytes();
}

inline const uint8_t* AsUint8(Bytes bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

// Whether `count` bytes from `offset` lie inside `bytes`.
inline bool Holds(Bytes bytes, uint64_t offset, uint64_t count) {
  return offset <= bytes.size() && count <= bytes.size() - offset;
}

inline bool HasAt(Bytes bytes, size_t offset, std::string_view text) {
  return Holds(bytes, offset, text.size()) && AsText(bytes).substr(offset).starts_with(text);
}

struct Signature {
  size_t offset;
  std::string_view text;
  std::string_view description;
};

// The first that the bytes have, or null.
inline const Signature* FindSignature(std::span<const Signature> signatures, Bytes bytes) {
  for (const Signature& signature : signatures) {
    if (HasAt(bytes, signature.offset, signature.text)) return &signature;
  }
  return nullptr;
}

// The unsigned number of `count` bytes, at most 4, at `offset`; 0 if that lies beyond the end.
inline uint32_t NumberAt(Bytes bytes, uint64_t offset, size_t count, std::endian order) {
  if (!Holds(bytes, offset, count)) return 0;
  uint32_t value = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t next = order == std::endian::big ? i : count - 1 - i;
    value = (value << 8) | std::to_integer<uint32_t>(bytes[offset + next]);
  }
  return value;
}

// Element `index` of an array of T that may not be aligned.
template <typename T>
T Load(const void* array, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace fovea::image
