// libjpeg's integer inverse DCTs (jidctint.c, and jidctred.c for reduced scales), to the bit. Each
// of their two passes is a product with a matrix, rounded once.

// A work-item's block lies in local memory, interleaved with those of its team.
#define CELL(cells, index) (cells)[(index) * kJpegPixelTeam]

// For blocks of 8, 4, 2 and 1 pixels a side, the upper half of the matrix. The lower half mirrors
// it with the odd columns negated.
__constant int kInverseDct[4][4][8] = {
    {{8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
     {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
     {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
     {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363}},
    {{16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
     {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730}},
    {{32768, 29692, 0, -10426, 0, 6967, 0, -5906}},
    {{65536}},
};

// libjpeg's C and SIMD code agree while what goes into a pass is within the first of these, and
// what comes out of the last is within the second. Beyond, one wraps where the other saturates.
#define TERM_RANGE 16384
#define LEVEL_RANGE 512

INLINE bool is_beyond(int value, uint range) { return (uint)value + range >= 2 * range; }

// Transforms `lines` columns or rows in place. Returns whether a result is beyond `range`.
INLINE bool transform_lines(__local short* cells, int side, int lines, int line_step, int step,
                            int shift, uint range) {
  const int halvings = clz(side) - clz(8);
  bool beyond = false;
  for (int line = 0; line < lines; ++line, cells += line_step * kJpegPixelTeam) {
    int terms[8];
#pragma unroll
    for (int k = 0; k < 8; ++k) terms[k] = CELL(cells, k * step);
    for (int n = 0; 2 * n < side; ++n) {
      // Unsigned, since the sums of a block that is already out of range may wrap.
      uint even = 1 << (shift + halvings - 1), odd = 0;
#pragma unroll
      for (int k = 0; k < 8; k += 2) {
        even += (uint)kInverseDct[halvings][n][k] * terms[k];
        odd += (uint)kInverseDct[halvings][n][k + 1] * terms[k + 1];
      }
      const int near = (int)(even + odd) >> (shift + halvings);
      const int far = (int)(even - odd) >> (shift + halvings);
      beyond |= is_beyond(near, range) | is_beyond(far, range);
      CELL(cells, n * step) = near;
      CELL(cells, (side - 1 - n) * step) = far;
    }
  }
  return beyond;
}

// Leaves levels about zero in the top left `side` by `side` cells. Returns whether libjpeg might
// give others.
INLINE bool transform_block(__local short* cells, int side) {
  const bool columns_beyond = transform_lines(cells, side, side == 1 ? 1 : 8, 1, 8, 11, TERM_RANGE);
  return transform_lines(cells, side, side, 8, 1, 18, LEVEL_RANGE) | columns_beyond;
}
