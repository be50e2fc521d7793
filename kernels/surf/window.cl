// Samples a keypoint's window and shrinks it to a 21x21 patch by area averaging, with both of
// OpenCV's roundings to bytes. Lengths are counted in 21sts of a sample, so the sums are exact.

// Packs each pixel with its three neighbours to the right and below, so that a bilinear sample
// takes one load and not four. A team a tile.
KERNEL(TEAM_SIZE)
void surf_pack_quads(__global const uchar* restrict SLICED(image), __constant TiledPlane* planes,
                     __global int* restrict SLICED(quads)) {
  OWN_SLICE(image), OWN_SLICE(quads);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = *planes;
  FOR_TILE(x, y, tile, plane, 0, LANES) {
    // Past the last column this reads the next row, and those bytes always get the weight 0.
    __global const uchar* upper = image + (y * plane.width + x);
    __global const uchar* lower = y + 1 < plane.height ? upper + plane.width : upper;
    const intn packed = load_bytes(upper) | load_bytes(upper + 1) << 8 | load_bytes(lower) << 16 |
                        load_bytes(lower + 1) << 24;
    STORE_IN_TILE(int, packed, quads + y * plane.width, x);
  }
}

typedef struct {
  __global const int* quads;
  int width;
  int height;
} Quads;

INLINE intn gather(__global const int* values, intn at) {
#if GPU_SHAPE
  return values[at];
#else
  // Indices come quicker from memory than out of a register.
  const volatile IntLanes lanes = {at};
#define VALUE(lane) values[lanes.at[lane]]
  return (int8)(VALUE(0), VALUE(1), VALUE(2), VALUE(3), VALUE(4), VALUE(5), VALUE(6), VALUE(7));
#endif
}

// Bilinear and rounded; at the border and beyond, the nearest pixel.
INLINE intn sample_image(Quads image, floatn x, floatn y, bool inside) {
  if (!inside) {
    const float right = image.width - 1, bottom = image.height - 1;
    const intn within = (x >= 0.0f) & (y >= 0.0f) & (x < right) & (y < bottom);
    x = within ? x : to_floats(to_ints(SMALLER(LARGER(x + 0.5f, 0.0f), right)));
    y = within ? y : to_floats(to_ints(SMALLER(LARGER(y + 0.5f, 0.0f), bottom)));
  }
  const intn column = to_ints(x), row = to_ints(y);
  const floatn across = x - to_floats(column), down = y - to_floats(row);
  const intn quad = gather(image.quads, row * image.width + column);
  // Each byte plus 2^23, with no conversion: a GPU has few converters.
#define RAISED(byte) as_floatn((quad >> 8 * (byte) & 255) | 0x4B000000)
  const floatn upper = (RAISED(0) - 0x1p23f) + across * (RAISED(1) - RAISED(0));
  const floatn lower = (RAISED(2) - 0x1p23f) + across * (RAISED(3) - RAISED(2));
  return as_intn(upper + down * (lower - upper) + ROUNDER) & 255;
}

// How much of sample `i` lies in patch pixel `at`, along one axis.
INLINE int overlap(int i, int at, int side) {
  return SMALLER_INT((i + 1) * kSurfPatchSide, (at + 1) * side) -
         LARGER_INT(i * kSurfPatchSide, at * side);
}

// The weighted sum of a window's column over one row of the patch.
INLINE intn column_sum(Quads image, SurfWindow window, floatn column, int patch_row, bool inside) {
  const floatn x = window.x + column * window.step_x, y = window.y + column * window.step_y;
  const int first = (uint)(patch_row * window.side) / kSurfPatchSide;
  const int last = (uint)((patch_row + 1) * window.side - 1) / kSurfPatchSide;
#define SAMPLE(at) sample_image(image, x - (at) * window.step_y, y + (at) * window.step_x, inside)
  // Only the first and last rows are shared with other rows of the patch. The rest go in pairs, so
  // that their loads overlap.
  const intn ends =
      overlap(first, patch_row, window.side) * SAMPLE((float)first) +
      (last > first ? overlap(last, patch_row, window.side) : 0) * SAMPLE((float)last);
  intn whole = 0;
  float at = first + 1;
  for (; at + 1 < last; at += 2) whole += SAMPLE(at) + SAMPLE(at + 1);
  if (at < last) whole += SAMPLE(at);
  return ends + kSurfPatchSide * whole;
}

// Ties go to even, except that OpenCV has a shortcut for halving, where they go up.
INLINE uchar patch_mean(uint sum, int side) {
  const uint area = side * side, mean = (sum + area / 2) / area;
  return mean - (side != 2 * kSurfPatchSide && mean % 2 == 1 && 2 * sum + area == 2 * mean * area);
}

// Where a pixel of the window as it was sampled lies in the patch.
INLINE int patch_index(SurfWindow window, int row, int column) {
  return window.turned ? column * kSurfPatchSide + kSurfPatchSide - 1 - row
                       : row * kSurfPatchSide + column;
}

// The rows of a patch that one team makes, so that no team keeps the device waiting.
INLINE int band_rows(SurfWindow window) {
  const int teams = (window.side * window.side - 1) / WINDOW_SAMPLES + 1;
  return teams == 1 ? 21 : teams <= 3 ? 7 : teams <= 7 ? 3 : 1;
}

#if GPU_SHAPE
// A work-item sums one column of the window over one row of the patch.
INLINE void sample_band(Quads image, SurfWindow window, int first_row, int rows, __local uint* sums,
                        __global uchar* patch) {
  const float per_side = 1.0f / window.side;
#define OVER_SIDE(count) (int)(((count) + 0.5f) * per_side)

  FOR_TEAM(i, rows * kSurfPatchSide, TEAM_SIZE) sums[i] = 0;
  TEAM_BARRIER();
  FOR_TEAM(task, rows * window.side, TEAM_SIZE) {
    const int row = OVER_SIDE(task), column = task - row * window.side;
    const int sum = window.inside ? column_sum(image, window, column, first_row + row, true)
                                  : column_sum(image, window, column, first_row + row, false);
    int at = OVER_SIDE(column * kSurfPatchSide);
    do {
      atomic_add(sums + row * kSurfPatchSide + at, overlap(column, at, window.side) * sum);
    } while (++at * window.side < (column + 1) * kSurfPatchSide);
  }
  TEAM_BARRIER();
  FOR_TEAM(i, rows * kSurfPatchSide, TEAM_SIZE) {
    patch[patch_index(window, first_row + i / kSurfPatchSide, i % kSurfPatchSide)] =
        patch_mean(sums[i], window.side);
  }
}

// The first `band_teams` share the listed bands of large windows, which thus start early. After
// them comes a team for each patch, with nothing to do if its window was large.
KERNEL(TEAM_SIZE)
void surf_sample(__global const int* restrict quads, int width, int height,
                 __global const SurfWindow* restrict windows, __global const uint* restrict bands,
                 uint band_teams, __global uchar* restrict patches) {
  __local uint sums[kSurfPatchBytes];
  const Quads image = {quads, width, height};
  const uint team = get_group_id(0);
  const bool large = team < band_teams;
  const uint end = large ? bands[0] : team + 1;
  for (uint i = team; i < end; i += band_teams) {
    const uint band = large ? bands[1 + i] : (i - band_teams) * kSurfPatchSide;
    const size_t patch = band / kSurfPatchSide;
    const SurfWindow window = windows[patch];
    const int rows = band_rows(window);
    sample_band(image, window, band % kSurfPatchSide, large || rows == kSurfPatchSide ? rows : 0,
                sums, patches + patch * kSurfPatchBytes);
  }
}
#else
// A work-item a patch, whatever its window's size.
KERNEL(1)
void surf_sample(__global const int* restrict quads, int width, int height,
                 __global const SurfWindow* restrict windows, __global const uint* restrict bands,
                 uint band_teams, __global uchar* restrict patches) {
  const Quads image = {quads, width, height};
  const SurfWindow window = windows[get_group_id(0)];
  __global uchar* patch = patches + get_group_id(0) * kSurfPatchBytes;
  int columns[kSurfMaxWindowSamples];
  for (int row = 0; row < kSurfPatchSide; ++row) {
    for (int first = 0; first < window.side; first += LANES) {
      const float8 column = SMALLER(LANE_OFFSETS + (float)first, window.side - 1.0f);
      UNALIGNED(, int8, columns + first) = window.inside
                                               ? column_sum(image, window, column, row, true)
                                               : column_sum(image, window, column, row, false);
    }
    for (int at = 0; at < kSurfPatchSide; ++at) {
      uint sum = 0;
#pragma nounroll
      for (int i = at * window.side / kSurfPatchSide; i * kSurfPatchSide < (at + 1) * window.side;
           ++i) {
        sum += overlap(i, at, window.side) * columns[i];
      }
      patch[patch_index(window, row, at)] = patch_mean(sum, window.side);
    }
  }
}
#endif
