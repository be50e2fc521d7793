// Shrinks an image by area averaging, as OpenCV's INTER_AREA does, or only rounds it to bytes. A
// work-item a pixel. Edges are counted in units of 1/new_size of a pixel of the full image, which
// makes them whole numbers. A decoder may have reduced that image already: each old pixel then
// covers `factor` of its pixels, and the first begins `overhang` before it.

// One side of the image, in those units.
typedef struct {
  long old_pixel;
  long new_pixel;
  long overhang;
} Side;

INLINE long old_edge(Side side, long i) { return i * side.old_pixel - side.overhang; }

// The first old pixel inside new pixel `at`.
INLINE long first_inside(Side side, long at) {
  return (at * side.new_pixel + side.overhang) / side.old_pixel;
}

// How much of old pixel `i` lies inside new pixel `at`.
INLINE long overlap(Side side, long i, long at) {
  return min(old_edge(side, i + 1), (at + 1) * side.new_pixel) -
         max(old_edge(side, i), at * side.new_pixel);
}

KERNEL(GROUP_SIZE)
void shrink_image(__constant ImageRow* SLICED(own), __global const uchar* restrict SLICED(image),
                  int is_float, int to_float, __global uchar* restrict SLICED(shrunk)) {
  OWN_TABLE(own), OWN_SLICE(image), OWN_SLICE(shrunk);
  const int width = own->frame.width, height = own->frame.height, factor = own->factor;
  const int new_width = own->width, new_height = own->height, pitch = (width - 1) / factor + 1;
  const uint index = get_global_id(0);
  const long x = index % new_width, y = index / new_width;
  if (y >= new_height) return;
  const Side across = {(long)factor * new_width, width, (long)own->overhang_left * new_width};
  const Side down = {(long)factor * new_height, height, (long)own->overhang_top * new_height};
  const long left = first_inside(across, x);
  float sum = 0;
  for (long row = first_inside(down, y); old_edge(down, row) < (y + 1) * height; ++row) {
    float row_sum = 0;
    for (long column = left; old_edge(across, column) < (x + 1) * width; ++column) {
      row_sum +=
          (float)overlap(across, column, x) * pixel_at(image, is_float, row * pitch + column);
    }
    sum += (float)overlap(down, row, y) * row_sum;
  }
  const bool same_size = across.old_pixel == width && down.old_pixel == height;
  const float mean = same_size ? pixel_at(image, is_float, index) : sum / ((float)width * height);
  if (to_float) {
    ((__global float*)shrunk)[index] = mean;
  } else {
    shrunk[index] = min(round_to_int(mean), 255);
  }
}
