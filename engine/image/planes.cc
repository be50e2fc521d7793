#include "fovea/image/planes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "fovea/image/bytes.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr int kYCgCo = 8;

// Rows for red, green and blue; columns for luma from 0 to 1, and two chromas around 0.
using Mixing = std::array<std::array<double, 3>, 3>;

Mixing FromLumaWeights(double red, double blue) {
  const double green = 1 - red - blue;
  return {{{1, 0, 2 * (1 - red)},
           {1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green},
           {1, 2 * (1 - blue), 0}}};
}

Mixing MixingOf(int coefficients) {
  switch (coefficients) {
    case Matrix::kGbr:
      return {{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}};
    case 1:
      return FromLumaWeights(0.2126, 0.0722);
    case 7:
      return FromLumaWeights(0.212, 0.087);
    case kYCgCo:
      return {{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}};
    case 9:
    case 10:
      return FromLumaWeights(0.2627, 0.0593);
    default:
      if (coefficients > 13) ThrowUnsupported(fmt::format("colour matrix {}", coefficients));
      return FromLumaWeights(0.299, 0.114);
  }
}

// As it is in a JPEG.
bool LumaIsGrey(Matrix matrix) { return MixingOf(matrix.coefficients) == MixingOf(Matrix::kBt601); }

struct Scale {
  double zero = 0;
  double range = 0;
};

Scale ScaleOf(const Plane& plane, bool is_chroma, bool is_full_range) {
  const double levels = 1U << static_cast<unsigned>(plane.bits);
  if (is_full_range) return {(is_chroma ? levels / 2 : 0) - plane.offset, levels - 1};
  return {(is_chroma ? 128 : 16) * levels / 256, (is_chroma ? 224 : 219) * levels / 256};
}

template <typename Stored, typename Real>
void LoadRowOf(const Plane& plane, int left, int y, Scale scale, std::span<Real> out) {
  const void* row = static_cast<const std::byte*>(plane.samples) +
                    std::min(y / plane.step.height, plane.size.height - 1) * plane.stride_bytes;
  const auto zero = static_cast<Real>(scale.zero);
  const auto gain = static_cast<Real>(1 / scale.range);
  if (plane.step.width == 1 && std::ssize(out) <= plane.size.width - left) {  // This vectorises.
    for (size_t i = 0; i < out.size(); ++i) {
      out[i] = (static_cast<Real>(Load<Stored>(row, left + i)) - zero) * gain;
    }
    return;
  }
  int x = left / plane.step.width;
  int phase = left % plane.step.width;
  for (Real& level : out) {
    level = (static_cast<Real>(Load<Stored>(row, std::min(x, plane.size.width - 1))) - zero) * gain;
    if (++phase == plane.step.width) phase = 0, ++x;
  }
}

template <typename Real>
void LoadRow(const Plane& plane, int left, int y, Scale scale, std::span<Real> out) {
  constexpr std::array kByBytes = {LoadRowOf<uint8_t, Real>, LoadRowOf<uint16_t, Real>,
                                   LoadRowOf<int32_t, Real>};
  kByBytes[plane.sample_bytes / 2](plane, left, y, scale, out);
}

template <typename Out, typename Real>
void PutAs(const Planes& image, const Placement& place, Sample sample, Canvas& canvas) {
  const bool needs_chroma = canvas.is_colour() || !LumaIsGrey(image.matrix);
  const size_t count = needs_chroma ? image.planes.size() : 1;
  const size_t width = place.size.width;
  const Mixing mixing = count == 1 ? Mixing{{{1}}} : MixingOf(image.matrix.coefficients);
  constexpr Real kWhite = std::numeric_limits<Out>::max();
  std::vector<Real> in(3 * width);
  std::vector<Out> out(count * width);
  for (int y = 0; y < place.size.height; ++y) {
    for (size_t c = 0; c < count; ++c) {
      const bool is_chroma = c > 0 && image.matrix.coefficients != Matrix::kGbr;
      LoadRow(image.planes[c], place.left, place.top + y,
              ScaleOf(image.planes[c], is_chroma, image.matrix.is_full_range),
              std::span(in).subspan(c * width, width));
    }
    for (size_t c = 0; c < count; ++c) {
      const auto weight = [&](size_t i) { return static_cast<Real>(mixing[c][i]) * kWhite; };
      const std::array<Real, 3> weights = {weight(0), weight(1), weight(2)};
      for (size_t x = 0; x < width; ++x) {
        const Real level = weights[0] * in[x] + weights[1] * in[width + x] +
                           weights[2] * in[2 * width + x] + Real{0.5};
        out[x * count + c] = static_cast<Out>(std::min(std::max(level, Real{0}), kWhite));
      }
    }
    canvas.Put(place.x, place.y + y, place.size.width, out.data(),
               {sample, count == 1 ? Colour::kGrey : Colour::kRgb, static_cast<int>(count)});
  }
}

}  // namespace

void PutPlanes(const Planes& image, const Placement& place, GreyDepth depth, Canvas& canvas) {
  if (depth == GreyDepth::kUint8) {
    PutAs<uint8_t, float>(image, place, Sample::kUint8, canvas);
  } else {
    PutAs<uint16_t, double>(image, place, Sample::kUint16, canvas);
  }
}

void PutAlpha(const Plane& alpha, bool is_full_range, const Placement& place, Canvas& canvas) {
  std::vector<float> row(place.size.width);
  for (int y = 0; y < place.size.height; ++y) {
    LoadRow(alpha, place.left, place.top + y, ScaleOf(alpha, false, is_full_range), std::span(row));
    for (int x = 0; x < place.size.width; ++x) {
      if (row[x] <= 0) canvas.MarkTransparent(place.x + x, place.y + y);
    }
  }
}

}  // namespace fovea::image
