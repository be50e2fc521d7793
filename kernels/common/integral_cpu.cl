// Builds an integral image on a CPU: sums along rows, then down columns. With `of_mask` it counts
// the pixels that are not zero.

// A work-item a row of the integral.
KERNEL(1)
void integrate_rows(__constant ImageRow* SLICED(own), int of_mask,
                    __global const uchar* restrict SLICED(image),
                    __global uint* restrict SLICED(sums)) {
  OWN_TABLE(own), OWN_SLICE(image), OWN_SLICE(sums);
  const int2 size = size_of(own, of_mask);
  const int width = size.x, pitch = IntegralPitch(width);
  const size_t y = get_group_id(0);
  if (y > size.y) return;
  __global uint* row = sums + y * pitch;
  uint sum = 0;
  int x = 0;
  for (; y > 0 && x < width; ++x) {
    row[x] = sum;
    const uint pixel = image[(y - 1) * width + x];
    sum += of_mask ? pixel != 0 : pixel;
  }
  for (; x < pitch; ++x) row[x] = sum;
}

// A work-item takes TILE_COLUMNS columns, which is wide enough for the prefetcher.
KERNEL(1)
void integrate_columns(__constant ImageRow* SLICED(own), int of_mask,
                       __global uint* restrict SLICED(sums)) {
  OWN_TABLE(own), OWN_SLICE(sums);
  const int2 size = size_of(own, of_mask);
  const int pitch = IntegralPitch(size.x), rows = size.y + 1;
  const int left = get_group_id(0) * TILE_COLUMNS, right = min(left + TILE_COLUMNS, pitch);
  for (int y = 1; y < rows; ++y) {
    __global uint* row = sums + (size_t)y * pitch;
    for (int x = left; x < right; x += 8) {
      *(__global uint8*)(row + x) += *(__global uint8*)(row + x - pitch);
    }
  }
}
