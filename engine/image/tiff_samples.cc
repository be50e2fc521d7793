#include "fovea/image/tiff_samples.h"

#include <fmt/core.h>
#include <tiff.h>

#include <cmath>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

template <typename T>
double LoadWhole(const uint8_t* row, size_t index, int /*bits*/) {
  return Load<T>(row, index);
}

double LoadHalf(const uint8_t* row, size_t index, int /*bits*/) {
  const auto half = Load<uint16_t>(row, index);
  const int exponent = (half >> 10) & 31;
  const int fraction = half & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return half >> 15 == 0 ? size : -size;
}

double LoadPacked(const uint8_t* row, size_t index, int bits) {
  const size_t first = index * bits;
  const size_t end = first + bits;
  uint32_t window = 0;
  for (size_t i = first / 8; i < (end + 7) / 8; ++i) window = (window << 8) | row[i];
  return (window >> (-end % 8)) & ((1U << bits) - 1);
}

auto LoaderFor(int format, int bits) -> decltype(&LoadPacked) {
  const bool is_signed = format == SAMPLEFORMAT_INT;
  if (format == SAMPLEFORMAT_IEEEFP) {
    if (bits == 16) return LoadHalf;
    if (bits == 32) return LoadWhole<float>;
    if (bits == 64) return LoadWhole<double>;
    ThrowUnsupported(fmt::format("TIFF with {}-bit floats", bits));
  }
  if (format > SAMPLEFORMAT_VOID) ThrowUnsupported("TIFF with complex numbers");
  if (bits == 8) return is_signed ? LoadWhole<int8_t> : LoadWhole<uint8_t>;
  if (bits == 16) return is_signed ? LoadWhole<int16_t> : LoadWhole<uint16_t>;
  if (bits == 32) return is_signed ? LoadWhole<int32_t> : LoadWhole<uint32_t>;
  if (bits >= 1 && bits < 16 && !is_signed) return LoadPacked;
  ThrowUnsupported(fmt::format("TIFF with {}-bit {}integers", bits, is_signed ? "signed " : ""));
}

}  // namespace

TiffSamples::TiffSamples(int format, int bits)
    : load_(LoaderFor(format, bits)),
      bits_(bits),
      is_float_(format == SAMPLEFORMAT_IEEEFP),
      is_unsigned_(!is_float_ && format != SAMPLEFORMAT_INT) {}

double TiffSamples::LevelOf(double number) const {
  if (is_float_) return number;
  const auto white = static_cast<double>((uint64_t{1} << bits_) - 1);
  // On a 16-bit level, as the same picture would be in PNG or PNM.
  return load_ == LoadPacked ? std::rint(65535 * number / white) / 65535 : number / white;
}

bool TiffSamples::Equals(double number, double value) const {
  if (number == value) return true;
  if (!is_float_ || std::isinf(value)) return false;
  // The lowest float is a common value, which writers print to as few as six digits.
  const double precision = std::abs(value) > 1e38 ? 1e-5
                           : bits_ == 16          ? 0x1p-11
                           : bits_ == 32          ? 0x1p-24
                                                  : 0;
  return std::abs(number - value) <= std::abs(value) * precision;
}

}  // namespace fovea::image
