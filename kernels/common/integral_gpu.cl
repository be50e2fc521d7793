// Builds an integral image on a GPU: sums along rows, then down columns. With `of_mask` it counts
// the pixels that are not zero.

// The sum of `value` over the work-items before this one, and in `total` over them all.
INLINE uint team_prefix(uint value, __local uint* scratch, uint* total) {
  uint sum = value;
  for (int step = 1; step < TEAM_SIZE; step *= 2) {
    scratch[TEAM_RANK] = sum;
    TEAM_BARRIER();
    if (TEAM_RANK >= step) sum += scratch[TEAM_RANK - step];
    TEAM_BARRIER();
  }
  scratch[TEAM_RANK] = sum;
  TEAM_BARRIER();
  *total = scratch[TEAM_SIZE - 1];
  TEAM_BARRIER();
  return sum - value;
}

// A team a row of the integral, and eight entries a work-item at a time.
KERNEL(TEAM_SIZE)
void integrate_rows(__constant ImageRow* SLICED(own), int of_mask,
                    __global const uchar* restrict SLICED(image),
                    __global uint* restrict SLICED(sums)) {
  OWN_TABLE(own), OWN_SLICE(image), OWN_SLICE(sums);
  const int2 size = size_of(own, of_mask);
  const int width = size.x, pitch = get_group_id(0) <= size.y ? IntegralPitch(width) : 0;
  __local uint scratch[TEAM_SIZE];
  const int y = get_group_id(0);
  uint carried = 0;
  for (int first = 0; first < pitch; first += 8 * TEAM_SIZE) {
    const int x = first + 8 * TEAM_RANK;
    uint before[8], sum = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      before[i] = sum;
      const uint pixel = y > 0 && x + i < width ? image[(size_t)(y - 1) * width + x + i] : 0;
      sum += of_mask ? pixel != 0 : pixel;
    }
    uint total;
    const uint start = carried + team_prefix(sum, scratch, &total);
    carried += total;
    if (x < pitch) {
      *(__global uint8*)(sums + (size_t)y * pitch + x) =
          start + (uint8)(before[0], before[1], before[2], before[3], before[4], before[5],
                          before[6], before[7]);
    }
  }
}

// A team takes eight columns, cut into runs of rows so that a tall image still fills the device.
KERNEL(TEAM_SIZE)
void integrate_columns(__constant ImageRow* SLICED(own), int of_mask,
                       __global uint* restrict SLICED(sums)) {
  OWN_TABLE(own), OWN_SLICE(sums);
  const int2 size = size_of(own, of_mask);
  const int pitch = IntegralPitch(size.x),
            rows = get_group_id(0) * SIMD_WIDTH < pitch ? size.y + 1 : 0;
  __local uint run_sums[TEAM_SIZE];
  const int run = (rows + TEAM_ROWS(TEAM_SIZE) - 1) / TEAM_ROWS(TEAM_SIZE);
  const int first = TEAM_ROW * run, last = min(first + run, rows);
  __global uint* column = sums + get_group_id(0) * SIMD_WIDTH + TEAM_COLUMN;

  uint sum = 0;
#pragma unroll 16
  for (int y = first; y < last; ++y) sum += column[(size_t)y * pitch];
  run_sums[TEAM_RANK] = sum;
  TEAM_BARRIER();

  sum = 0;
  for (int above = 0; above < TEAM_ROW; ++above) sum += run_sums[above * SIMD_WIDTH + TEAM_COLUMN];
  for (int y = first; y < last; y += 16) {
    uint values[16];  // Loaded ahead of the stores, so that the loads overlap.
#pragma unroll
    for (int i = 0; i < 16; ++i) values[i] = y + i < last ? column[(size_t)(y + i) * pitch] : 0;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      sum += values[i];
      if (y + i < last) column[(size_t)(y + i) * pitch] = sum;
    }
  }
}
