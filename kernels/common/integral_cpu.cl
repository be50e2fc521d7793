// Builds an integral image on a CPU: sums along rows, then down columns. With `count_set` it counts
// the pixels that are not zero, as a mask needs.

// A work-item a row of the integral.
KERNEL(1)
void integrate_rows(__global const uchar* restrict SLICED(image), int width, int count_set,
                    int pitch, __global uint* restrict SLICED(sums)) {
  OWN_SLICE(image), OWN_SLICE(sums);
  const size_t y = get_group_id(0);
  __global uint* row = sums + y * pitch;
  uint sum = 0;
  int x = 0;
  for (; y > 0 && x < width; ++x) {
    row[x] = sum;
    const uint pixel = image[(y - 1) * width + x];
    sum += count_set ? pixel != 0 : pixel;
  }
  for (; x < pitch; ++x) row[x] = sum;
}

// A work-item takes TILE_COLUMNS columns, which is wide enough for the prefetcher.
KERNEL(1)
void integrate_columns(__global uint* restrict SLICED(sums), int pitch, int rows) {
  OWN_SLICE(sums);
  const int left = get_group_id(0) * TILE_COLUMNS, right = min(left + TILE_COLUMNS, pitch);
  for (int y = 1; y < rows; ++y) {
    __global uint* row = sums + (size_t)y * pitch;
    for (int x = left; x < right; x += 8) {
      *(__global uint8*)(row + x) += *(__global uint8*)(row + x - pitch);
    }
  }
}
