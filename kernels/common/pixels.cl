// Reads grey images of either depth.

// A mask has the size of the caller's image.
INLINE int2 size_of(__constant ImageRow* image, int of_mask) {
  return of_mask ? (int2)(image->frame.width, image->frame.height)
                 : (int2)(image->width, image->height);
}

// Floats are held to 0..255, which the fixed-point sums downstream rely on; NaN becomes 0.
INLINE float pixel_at(__global const uchar* image, int is_float, size_t index) {
  if (!is_float) return image[index];
  const float value = ((__global const float*)image)[index];
  return value > 0.0f ? fmin(value, 255.0f) : 0.0f;
}
