#include "fovea/image/heif_transform.h"

#include <array>
#include <cmath>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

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
void Crop(Bytes clap, const Axes& axes, std::string_view name, HeifTransform& transform) {
  const auto fraction = [&](size_t i) {
    const uint32_t denominator = BigEndianAt(clap, 8 * i + 4, 4);
    if (denominator == 0) ThrowCorrupt(name, "its crop is not valid");
    return static_cast<int32_t>(BigEndianAt(clap, 8 * i, 4)) / static_cast<double>(denominator);
  };
  const double width = std::round(fraction(axes.SwapsSides() ? 1 : 0));
  const double height = std::round(fraction(axes.SwapsSides() ? 0 : 1));
  const double left = std::floor((transform.size.width - width) / 2 + fraction(2) * axes.right[0] +
                                 fraction(3) * axes.down[0]);
  const double top = std::floor((transform.size.height - height) / 2 + fraction(2) * axes.right[1] +
                                fraction(3) * axes.down[1]);
  if (width < 1 || height < 1 || left < 0 || top < 0 || left + width > transform.size.width ||
      top + height > transform.size.height) {
    ThrowCorrupt(name, "its crop lies outside the image");
  }
  transform.left += static_cast<int>(left);
  transform.top += static_cast<int>(top);
  transform.size = {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace

HeifTransform ReadHeifTransform(std::span<const Box> properties, Size coded,
                                std::string_view name) {
  HeifTransform transform{.size = coded};
  Axes axes;
  for (const Box& property : properties) {
    const uint32_t value = BigEndianAt(property.content, 0, 1);
    if (property.type == "clap") {
      Crop(property.content, axes, name, transform);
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
