// Shrinks an image by area averaging, as OpenCV's INTER_AREA does, or only rounds it to bytes. A
// work-item a pixel. Edges are counted in units of 1/new_size of an old pixel, which makes them
// whole numbers.

// How much of old pixel `i` lies inside new pixel `at`.
INLINE float overlap(long i, long at, long old_size, long new_size) {
  return min((i + 1) * new_size, (at + 1) * old_size) - max(i * new_size, at * old_size);
}

KERNEL(GROUP_SIZE)
void shrink_image(__global const uchar* restrict SLICED(image), int is_float, int width, int height,
                  int new_width, int new_height, int to_float,
                  __global uchar* restrict SLICED(shrunk)) {
  OWN_SLICE(image), OWN_SLICE(shrunk);
  const uint index = get_global_id(0);
  const long x = index % new_width, y = index / new_width;
  if (y >= new_height) return;
  const long left = x * width / new_width;
  float sum = 0;
  for (long row = y * height / new_height; row * new_height < (y + 1) * height; ++row) {
    float row_sum = 0;
    for (long column = left; column * new_width < (x + 1) * width; ++column) {
      row_sum +=
          overlap(column, x, width, new_width) * pixel_at(image, is_float, row * width + column);
    }
    sum += overlap(row, y, height, new_height) * row_sum;
  }
  const bool same_size = new_width == width && new_height == height;
  const float mean = same_size ? pixel_at(image, is_float, index) : sum / ((float)width * height);
  if (to_float) {
    ((__global float*)shrunk)[index] = mean;
  } else {
    shrunk[index] = min(round_to_int(mean), 255);
  }
}
