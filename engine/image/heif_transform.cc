#include "fovea/image/heif_transform.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr size_t kVersionAndFlagsBytes = 4;

uint32_t Number(Bytes bytes, uint64_t offset, size_t count) {
  return NumberAt(bytes, offset, count, std::endian::big);
}

struct Box {
  std::string_view type;
  Bytes content;
};

// Takes the first box off `rest`. One that does not fit ends the list, and has no type.
Box NextBox(Bytes& rest) {
  uint64_t size = Number(rest, 0, 4);
  const size_t header = size == 1 ? 16 : 8;
  if (size == 1) size = (uint64_t{Number(rest, 8, 4)} << 32) | Number(rest, 12, 4);
  if (size == 0) size = rest.size();
  const Bytes all = std::exchange(rest, {});
  if (size < header || size > all.size()) return {};
  rest = all.subspan(size);
  return {AsText(all).substr(4, 4), all.subspan(header, size - header)};
}

Bytes Child(Bytes parent, std::string_view type) {
  while (!parent.empty()) {
    const Box box = NextBox(parent);
    if (box.type == type) return box.content;
  }
  return {};
}

// The item's properties, in the order in which they apply.
std::vector<Box> PropertiesOf(Bytes file, uint32_t item_id) {
  const Bytes meta = Child(file, "meta");
  const Bytes properties =
      Child(meta.subspan(std::min(meta.size(), kVersionAndFlagsBytes)), "iprp");
  std::vector<Box> all(1);  // They are numbered from 1.
  for (Bytes rest = Child(properties, "ipco"); !rest.empty() && all.size() < 0x8000;) {
    all.push_back(NextBox(rest));
  }

  const Bytes table = Child(properties, "ipma");
  const size_t id_bytes = Number(table, 0, 1) == 0 ? 2 : 4;
  const size_t index_bytes = (Number(table, 3, 1) & 1) == 0 ? 1 : 2;
  const uint32_t index_mask = index_bytes == 1 ? 0x7F : 0x7FFF;
  std::vector<Box> found;
  for (size_t at = kVersionAndFlagsBytes + 4; at < table.size() && found.empty();) {
    const uint32_t id = Number(table, at, id_bytes);
    const uint32_t count = Number(table, at + id_bytes, 1);
    at += id_bytes + 1;
    for (uint32_t i = 0; i < count; ++i, at += index_bytes) {
      const uint32_t index = Number(table, at, index_bytes) & index_mask;
      if (id == item_id && index < all.size()) found.push_back(all[index]);
    }
  }
  return found;
}

// Where the shown image's axes point in the coded one.
struct Axes {
  using Step = std::array<int, 2>;
  Step right = {1, 0};
  Step down = {0, 1};

  static Step Reversed(Step step) { return {-step[0], -step[1]}; }
  bool SwapsSides() const { return right[0] == 0; }

  int ExifOrientation() const {
    constexpr std::array<int, 8> kOrientations = {1, 2, 4, 3, 5, 8, 6, 7};
    const bool reverses_x = right[0] + down[0] < 0;
    const bool reverses_y = right[1] + down[1] < 0;
    return kOrientations[(SwapsSides() ? 4 : 0) + (reverses_y ? 2 : 0) + (reverses_x ? 1 : 0)];
  }
};

// `clap` is four fractions: a width, a height, and how far their centre is from the image's.
void Crop(Bytes clap, const Axes& axes, HeifTransform& transform) {
  const auto fraction = [&](size_t i) {
    const uint32_t denominator = Number(clap, 8 * i + 4, 4);
    if (denominator == 0) ThrowCorrupt("HEIC", "its crop is not valid");
    return static_cast<int32_t>(Number(clap, 8 * i, 4)) / static_cast<double>(denominator);
  };
  const double width = std::round(fraction(axes.SwapsSides() ? 1 : 0));
  const double height = std::round(fraction(axes.SwapsSides() ? 0 : 1));
  const double left = std::floor((transform.size.width - width) / 2 + fraction(2) * axes.right[0] +
                                 fraction(3) * axes.down[0]);
  const double top = std::floor((transform.size.height - height) / 2 + fraction(2) * axes.right[1] +
                                fraction(3) * axes.down[1]);
  if (width < 1 || height < 1 || left < 0 || top < 0 || left + width > transform.size.width ||
      top + height > transform.size.height) {
    ThrowCorrupt("HEIC", "its crop lies outside the image");
  }
  transform.left += static_cast<int>(left);
  transform.top += static_cast<int>(top);
  transform.size = {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace

HeifTransform ReadHeifTransform(Bytes file, uint32_t item_id, Size coded) {
  HeifTransform transform{.size = coded};
  Axes axes;
  for (const Box& property : PropertiesOf(file, item_id)) {
    const uint32_t value = Number(property.content, 0, 1);
    if (property.type == "clap") {
      Crop(property.content, axes, transform);
    } else if (property.type == "irot") {  // Quarter turns, anticlockwise.
      for (uint32_t i = 0; i < (value & 3); ++i) axes = {axes.down, Axes::Reversed(axes.right)};
    } else if (property.type == "imir") {
      Axes::Step& axis = (value & 1) == 0 ? axes.down : axes.right;
      axis = Axes::Reversed(axis);
    }
  }
  transform.exif_orientation = axes.ExifOrientation();
  return transform;
}

}  // namespace fovea::image
