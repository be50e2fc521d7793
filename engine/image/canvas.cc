#include "fovea/image/canvas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>

#include "fovea/image/bytes.h"

namespace fovea::image {
namespace {

static_assert(std::endian::native == std::endian::little, "raw pixels are little-endian");

// Those of OpenCV's cvtColor, in memory order. They sum to 1 << kWeightBits.
using Weights = std::array<uint16_t, 3>;
constexpr int kWeightBits = 15;
constexpr Weights kRgbWeights = {9798, 19235, 3735};
constexpr Weights kBgrWeights = {3735, 19235, 9798};

constexpr int kDeepLevelsPerLevel = 257;  // 65535 / 255

Weights WeightsOf(Colour colour) { return colour == Colour::kBgr ? kBgrWeights : kRgbWeights; }

inline void WeighLoop(const uint8_t* in, size_t channels, Weights weights, size_t count,
                      uint8_t* out) {
  for (size_t i = 0; i < count; ++i) {
    const uint8_t* pixel = in + i * channels;
    const int sum = weights[0] * pixel[0] + weights[1] * pixel[1] + weights[2] * pixel[2];
    out[i] = static_cast<uint8_t>((sum + (1 << (kWeightBits - 1))) >> kWeightBits);
  }
}

// Compilers vectorise the loop once its number of channels is a constant.
[[gnu::always_inline]] inline void Weigh(const uint8_t* in, PixelLayout layout, size_t count,
                                         uint8_t* out) {
  const Weights weights = WeightsOf(layout.colour);
  if (layout.channels == 3) {
    WeighLoop(in, 3, weights, count, out);
  } else if (layout.channels == 4) {
    WeighLoop(in, 4, weights, count, out);
  } else {
    WeighLoop(in, layout.channels, weights, count, out);
  }
}

#ifdef __x86_64__
// The x86-64 baseline has no byte shuffle to part three channels with.
[[gnu::target("avx2")]] void WeighWithAvx2(const uint8_t* in, PixelLayout layout, size_t count,
                                           uint8_t* out) {
  Weigh(in, layout, count, out);
}
#endif

void ToGrey(const uint8_t* in, PixelLayout layout, size_t count, uint8_t* out) {
  if (layout.channels == 1) {
    std::memcpy(out, in, count);
  } else if (layout.colour == Colour::kGrey) {
    for (size_t i = 0; i < count; ++i) out[i] = in[i * layout.channels];
#ifdef __x86_64__
  } else if (__builtin_cpu_supports("avx2")) {
    WeighWithAvx2(in, layout, count, out);
#endif
  } else {
    Weigh(in, layout, count, out);
  }
}

// A sample on the scale of 16 bits. A float within rounding error of a whole level becomes that
// level, so that a picture gives the same grey whether it was saved as integers or as floats.
double DeepLevel(uint16_t sample) { return sample; }
double DeepLevel(float sample) {
  const double level = sample * 65535.0;
  const double whole = std::rint(level);
  return std::abs(level - whole) <= whole * 0x1p-22 ? whole : level;
}

bool Is8BitLevel(double deep_level) {
  return deep_level >= 0 && deep_level <= 65535 &&
         deep_level == kDeepLevelsPerLevel * std::rint(deep_level / kDeepLevelsPerLevel);
}

// The sum of weighted 8-bit levels has 23 bits, so a float holds it exactly, and rounding it later
// gives just what the 8-bit path does.
template <typename T>
void ToDeepGrey(const void* in, PixelLayout layout, size_t count, float* out,
                bool& only_8bit_levels) {
  const Weights weights = WeightsOf(layout.colour);
  for (size_t i = 0; i < count; ++i) {
    const auto channel = [&](size_t c) {
      const double level = DeepLevel(Load<T>(in, i * layout.channels + c));
      only_8bit_levels = only_8bit_levels && Is8BitLevel(level);
      return level;
    };
    const double grey =
        layout.colour == Colour::kGrey
            ? channel(0)
            : (weights[0] * channel(0) + weights[1] * channel(1) + weights[2] * channel(2)) /
                  (1 << kWeightBits);
    out[i] = static_cast<float>(grey / kDeepLevelsPerLevel);
  }
}

// The pixels of a mask. The two kinds of transparent ones last only until it is finished.
enum MaskPixel : uint8_t { kBlack, kTransparentBlack, kTransparentLit, kShaded = 254, kWhite };

uint8_t Transparent(uint8_t pixel) {
  return pixel <= kTransparentBlack ? kTransparentBlack : kTransparentLit;
}

template <typename T>
void ToMask(const void* in, PixelLayout layout, size_t count, uint8_t* out,
            bool& has_transparency) {
  constexpr T kFull = std::is_integral_v<T> ? std::numeric_limits<T>::max() : 1;
  const size_t colours = layout.colour == Colour::kGrey ? 1 : 3;
  for (size_t i = 0; i < count; ++i) {
    const auto sample = [&](size_t c) { return Load<T>(in, i * layout.channels + c); };
    bool lit = false;
    bool white = true;
    for (size_t c = 0; c < colours; ++c) {
      lit |= sample(c) > 0;
      white &= sample(c) >= kFull;
    }
    out[i] = white ? kWhite : lit ? kShaded : kBlack;
    if (layout.has_alpha && sample(colours) <= 0) {
      out[i] = Transparent(out[i]);
      has_transparency = true;
    }
  }
}

uint8_t Narrow(uint8_t sample) { return sample; }
uint8_t Narrow(uint16_t sample) { return (sample + kDeepLevelsPerLevel / 2) / kDeepLevelsPerLevel; }
uint8_t Narrow(float sample) { return sample > 0 ? std::lrint(std::min(sample, 1.0F) * 255) : 0; }

template <typename T>
void ToRgb(const void* in, PixelLayout layout, size_t count, uint8_t* out) {
  const size_t green = layout.colour == Colour::kGrey ? 0 : 1;
  const size_t red = layout.colour == Colour::kBgr ? 2 : 0;
  const size_t blue = 2 * green - red;
  for (size_t i = 0; i < count; ++i) {
    for (const size_t c : {red, green, blue}) *out++ = Narrow(Load<T>(in, i * layout.channels + c));
  }
}

}  // namespace

Palette GreyRamp(int bits) {
  Palette palette{};
  const int white = (1 << bits) - 1;
  for (int i = 0; i <= white; ++i) palette[i].fill(static_cast<uint8_t>(i * 255 / white));
  return palette;
}

Canvas::Canvas(void* pixels, Size size, Purpose purpose, GreyDepth depth,
               const std::function<void()>* checkpoint)
    : pixels_(pixels), size_(size), purpose_(purpose), depth_(depth), checkpoint_(checkpoint) {}

uint8_t* Canvas::Row(int y) {
  if (checkpoint_ != nullptr) (*checkpoint_)();
  return static_cast<uint8_t*>(pixels_) + (is_colour() ? sizeof(Rgb) : 1) * y * size_.width;
}

void Canvas::PutRow(int y, const void* pixels, PixelLayout layout) {
  Put(0, y, size_.width, pixels, layout);
}

void Canvas::Put(int x, int y, int count, const void* pixels, PixelLayout layout) {
  if (is_mask()) {
    constexpr std::array kBySample = {ToMask<uint8_t>, ToMask<uint16_t>, ToMask<float>};
    kBySample[static_cast<size_t>(layout.sample)](pixels, layout, count, Row(y) + x,
                                                  has_transparency_);
  } else if (is_colour()) {
    constexpr std::array kBySample = {ToRgb<uint8_t>, ToRgb<uint16_t>, ToRgb<float>};
    kBySample[static_cast<size_t>(layout.sample)](pixels, layout, count, Row(y) + sizeof(Rgb) * x);
  } else if (depth_ == GreyDepth::kUint8) {
    ToGrey(static_cast<const uint8_t*>(pixels), layout, count, Row(y) + x);
  } else {
    float* out = reinterpret_cast<float*>(Row(0)) + static_cast<size_t>(y) * size_.width + x;
    if (layout.sample == Sample::kUint8) {
      auto* narrow = reinterpret_cast<uint8_t*>(out);
      ToGrey(static_cast<const uint8_t*>(pixels), layout, count, narrow);
      for (int i = count - 1; i >= 0; --i) out[i] = narrow[i];
    } else {
      const auto convert =
          layout.sample == Sample::kUint16 ? ToDeepGrey<uint16_t> : ToDeepGrey<float>;
      convert(pixels, layout, count, out, only_8bit_levels_);
    }
  }
}

void Canvas::MarkTransparent(int x, int y) {
  if (!is_mask()) return;
  uint8_t& pixel = static_cast<uint8_t*>(pixels_)[static_cast<size_t>(y) * size_.width + x];
  pixel = Transparent(pixel);
  has_transparency_ = true;
}

void Canvas::MarkGap(int x, int y) {
  if (purpose_ != Purpose::kImage) return;
  static_cast<float*>(pixels_)[static_cast<size_t>(y) * size_.width + x] = NAN;
  only_8bit_levels_ = false;
}

void Canvas::FinishMask() {
  if (!has_transparency_) return;
  const std::span pixels(Row(0), size_.pixels());
  std::array<size_t, kWhite + 1> counts{};
  for (const uint8_t pixel : pixels) ++counts[pixel];
  // Both black and transparent pixels are hidden, unless that would leave nothing, or the black
  // ones are only the shadows of a photograph that was cut out.
  const bool leaves_nothing = counts[kShaded] + counts[kWhite] == 0;
  const bool is_photograph = counts[kShaded] > 4 * (counts[kBlack] + counts[kWhite]);
  std::array<uint8_t, kWhite + 1> shown{};
  shown[kShaded] = shown[kWhite] = kWhite;
  if (leaves_nothing) shown[counts[kTransparentLit] != 0 ? kTransparentLit : kBlack] = kWhite;
  if (is_photograph) shown[kBlack] = kWhite;
  for (uint8_t& pixel : pixels) pixel = shown[pixel];
}

void Canvas::PutIndexedRow(int y, const uint8_t* indices, int bits, const Palette& palette) {
  constexpr int64_t kBatch = 1024;
  std::array<Rgb, kBatch> colours;
  for (int64_t x = 0; x < size_.width; x += kBatch) {
    const int64_t count = std::min(kBatch, size_.width - x);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t bit = (x + i) * bits;
      colours[i] = palette[(indices[bit / 8] >> (8 - bits - bit % 8)) & ((1 << bits) - 1)];
    }
    Put(static_cast<int>(x), y, static_cast<int>(count), colours.data(),
        {Sample::kUint8, Colour::kRgb, 3});
  }
}

GreyDepth Canvas::FinishDeep() {
  if (!only_8bit_levels_) return GreyDepth::kFloat32;
  uint8_t* narrow = Row(0);
  for (size_t i = 0; i < size_.pixels(); ++i) {
    narrow[i] = static_cast<uint8_t>(std::lround(Load<float>(narrow, i)));
  }
  return GreyDepth::kUint8;
}

}  // namespace fovea::image
