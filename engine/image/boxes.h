// The boxes of ISO base media files, which HEIF and JPEG 2000 are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "fovea/image/bytes.h"

namespace fovea::image {

// The big-endian number of `count` bytes, at most 8, at `offset`. Bytes beyond the end count as 0.
inline uint64_t BigEndianAt(Bytes bytes, uint64_t offset, size_t count) {
  if (count <= 4) return NumberAt(bytes, offset, count, std::endian::big);
  return (uint64_t{NumberAt(bytes, offset, count - 4, std::endian::big)} << 32U) |
         NumberAt(bytes, offset + count - 4, 4, std::endian::big);
}

struct Box {
  std::string_view type;
  Bytes content;
};

// Takes the first box off `rest`. One that does not fit ends the list, and has no type.
inline Box NextBox(Bytes& rest) {
  uint64_t size = BigEndianAt(rest, 0, 4);
  const size_t header = size == 1 ? 16 : 8;
  if (size == 1) size = BigEndianAt(rest, 8, 8);
  if (size == 0) size = rest.size();
  const Bytes all = std::exchange(rest, {});
  if (size < header || size > all.size()) return {};
  rest = all.subspan(size);
  return {AsText(all).substr(4, 4), all.subspan(header, size - header)};
}

// The content of the first box of this type that starts with `prefix`, after that prefix.
inline Bytes FindBox(Bytes boxes, std::string_view type, std::string_view prefix = {}) {
  while (!boxes.empty()) {
    const Box box = NextBox(boxes);
    if (box.type == type && HasAt(box.content, 0, prefix)) return From(box.content, prefix.size());
  }
  return {};
}

}  // namespace fovea::image
