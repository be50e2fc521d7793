// The numbers in a row of a TIFF file, of whatever type they are.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fovea::image {

class TiffSamples {
 public:
  // Takes the tags' values, and throws for a type that is not read.
  TiffSamples(int format, int bits);

  int bits() const { return bits_; }
  bool is_unsigned() const { return is_unsigned_; }
  bool is_float() const { return is_float_; }

  double NumberAt(const uint8_t* row, size_t index) const { return load_(row, index, bits_); }

  // From 0 for black to 1 for white. Signed integers have the scale of unsigned ones, so that the
  // same number is the same grey.
  double LevelOf(double number) const;

  // Whether a sample is what writing `value` would have stored.
  bool Equals(double number, double value) const;

 private:
  double (*load_)(const uint8_t* row, size_t index, int bits);
  int bits_;
  bool is_float_;
  bool is_unsigned_;
};

}  // namespace fovea::image
