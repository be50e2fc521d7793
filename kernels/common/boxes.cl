// Box sums from an integral image, whose entry (x, y) is the sum of the pixels above and left of
// it. Entries wrap at 2^32, which leaves the sum of a box exact as long as that sum fits.

#define MAX_BOX_PIXELS (0xFFFFFFFFu / 255)

typedef struct {
  __global const uint* sums;
  int pitch;
} Integral;

// Of columns left..right-1 and rows top..bottom-1, if they hold at most MAX_BOX_PIXELS.
INLINE uint small_box_sum(Integral integral, int left, int top, int right, int bottom) {
  __global const uint* upper = integral.sums + top * integral.pitch;
  __global const uint* lower = integral.sums + bottom * integral.pitch;
  return lower[right] - lower[left] - upper[right] + upper[left];
}

// Of any box that is narrower than MAX_BOX_PIXELS: a large one is added up in strips.
INLINE ulong box_sum(Integral integral, int left, int top, int right, int bottom) {
  ulong sum = 0;
  while ((uint)(right - left) * (bottom - top) > MAX_BOX_PIXELS) {
    const int rows = MAX_BOX_PIXELS / (right - left);
    sum += small_box_sum(integral, left, top, right, top + rows);
    top += rows;
  }
  return sum + small_box_sum(integral, left, top, right, bottom);
}
