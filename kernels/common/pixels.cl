// Reads grey images of either depth.

// Floats are held to 0..255, which the fixed-point sums downstream rely on; NaN becomes 0.
INLINE float pixel_at(__global const uchar* image, int is_float, size_t index) {
  if (!is_float) return image[index];
  const float value = ((__global const float*)image)[index];
  return value > 0.0f ? fmin(value, 255.0f) : 0.0f;
}
