// Samples a keypoint's window and shrinks it to a 21x21 patch by area averaging, with both of
// OpenCV's roundings to bytes. Lengths are counted in 21sts of a sample, so the sums are exact.

// Packs each pixel with its three neighbours to the right and below, so that a bilinear sample
// takes one load and not four. A team a tile.
KERNEL(TEAM_SIZE)
void surf_pack_quads(__global const uchar* restrict SLICED(image),
                     __constant TiledPlane* SLICED(planes), __global int* restrict SLICED(quads)) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(quads);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  FOR_TILE(x, y, tile, plane, 0, SIMD_WIDTH) {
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
  const volatile IntElements elements = {at};
#define VALUE(element) values[elements.at[element]]
  return (int8)(VALUE(0), VALUE(1), VALUE(2), VALUE(3), VALUE(4), VALUE(5), VALUE(6), VALUE(7));
#endif
}

// A byte of a word plus ROUNDER, with no conversion: a GPU has few converters.
INLINE floatn raised_byte(intn word, int byte) {
#if GPU_SHAPE && MATCH_PTX && defined(__NV_CL_C_VERSION)
  // NVIDIA's compiler makes three instructions of the portable form.
  float raised;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=f"(raised)
      : "r"(word), "r"(as_int(ROUNDER)), "r"(0x7640 + byte));
  return raised;
#else
  return as_floatn((word >> 8 * byte & 255) | as_int(ROUNDER));
#endif
}

// At the border and beyond, a sample is the nearest pixel.
INLINE void snap_to_image(Quads image, floatn* x, floatn* y) {
  const float right = image.width - 1, bottom = image.height - 1;
  const intn within = (*x >= 0.0f) & (*y >= 0.0f) & (*x < right) & (*y < bottom);
  *x = within ? *x : to_floats(to_ints(SMALLER(LARGER(*x + 0.5f, 0.0f), right)));
  *y = within ? *y : to_floats(to_ints(SMALLER(LARGER(*y + 0.5f, 0.0f), bottom)));
}

// Bilinear and rounded.
INLINE intn sample_image(Quads image, floatn x, floatn y) {
  const intn column = to_ints(x), row = to_ints(y);
  const floatn across = x - to_floats(column), down = y - to_floats(row);
  const intn quad = gather(image.quads, row * image.width + column);
#define RAISED(byte) raised_byte(quad, byte)
  const floatn first = RAISED(0), third = RAISED(2), upper = RAISED(1) - first;
  const floatn rise =
      across * upper + down * (third - first + across * (RAISED(3) - third - upper));
  return as_intn(first + rise) - as_int(ROUNDER);
}

// How much of sample `i` lies in patch pixel `at`, along one axis.
INLINE int overlap(int i, int at, int side) {
  return SMALLER_INT((i + 1) * kSurfPatchSide, (at + 1) * side) -
         LARGER_INT(i * kSurfPatchSide, at * side);
}

// Ties go to even, except that OpenCV has a shortcut for halving, where they go up.
INLINE uchar patch_mean(uint sum, int side) {
  const uint area = side * side, whole = sum * (1.0f / area);  // If one out, it needs no rounding.
  const int excess = 2 * (sum - whole * area) - area;
  return whole + (excess + (side == 2 * kSurfPatchSide || whole % 2 == 1) > 0);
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

// The samples along one axis that lie in a pixel of the patch. Only the first and last are shared
// with other pixels.
typedef struct {
  int first, last;
  int first_share, last_share;
} Footprint;

INLINE Footprint footprint_of(int at, int side) {
  const int first = (uint)(at * side) / kSurfPatchSide;
  const int last = (uint)((at + 1) * side - 1) / kSurfPatchSide;
  const Footprint footprint = {first, last, overlap(first, at, side),
                               last > first ? overlap(last, at, side) : 0};
  return footprint;
}

// From the sums of a window's columns over one row of the patch.
INLINE uchar patch_pixel(TEAM_MEMORY const uint* sums, Footprint columns, int side) {
  uint whole = 0;
#pragma unroll 1
  for (int i = columns.first + 1; i < columns.last; ++i) whole += sums[i];
  return patch_mean(columns.first_share * sums[columns.first] + kSurfPatchSide * whole +
                        columns.last_share * sums[columns.last],
                    side);
}

#if GPU_SHAPE
#define BAND_SUMS kSurfMaxWindowSamples  // A band's rows times the window's columns, at most.
#define WALK 4                           // Samples whose loads overlap.

// Adds a run of one column's samples to the rows of the band that they lie on. It may go on to a
// multiple of WALK, since rows outside the band are left out. A `usual` window is inside the image
// and no smaller than its patch.
INLINE void walk_column(Quads image, SurfWindow window, int column, int first, int end, int row,
                        int first_row, uint band_sums, __local uint* sums, const bool usual) {
  const float x = window.x + column * window.step_x, y = window.y + column * window.step_y;
  const float margin = WALK * (fabs(window.step_x) + fabs(window.step_y));
  const uint outside = band_sums + TEAM_RANK;  // Takes what misses the band, which saves a branch.
  int past = first * kSurfPatchSide - (row + 1) * window.side;  // How far past the end of its row.
  uint at = (row - first_row) * window.side + column, total = 0, given = 0;
#pragma unroll 1
  for (float i = first, stop = end; i < stop; i += WALK, past += WALK * kSurfPatchSide) {
    float xs[WALK] = {x - i * window.step_y}, ys[WALK] = {y + i * window.step_x};
#pragma unroll
    for (int j = 1; j < WALK; ++j)
      xs[j] = xs[0] - j * window.step_y, ys[j] = ys[0] + j * window.step_x;
    if (!usual && !(fmin(xs[0], ys[0]) > margin && xs[0] + margin < image.width - 1 &&
                    ys[0] + margin < image.height - 1)) {
#pragma unroll
      for (int j = 0; j < WALK; ++j) snap_to_image(image, xs + j, ys + j);
    }
    uint samples[WALK];
#pragma unroll
    for (int j = 0; j < WALK; ++j) samples[j] = sample_image(image, xs[j], ys[j]);
#pragma unroll
    for (int j = 0; j < WALK; ++j) {
      total += samples[j];
      const int walked = (j + 1) * kSurfPatchSide;
#pragma unroll 1
      while (past >= -walked) {
        const uint so_far = kSurfPatchSide * total - (past + walked) * samples[j];
        atomic_add(sums + min(at, outside), so_far - given);
        given = so_far, past -= window.side, at += window.side;
        if (usual) break;
      }
    }
  }
  atomic_add(sums + min(at, outside), kSurfPatchSide * total - given);
}

// A work-item walks down a run of a column, and then the columns are added up.
INLINE void sample_band(Quads image, SurfWindow window, int first_row, int rows, __local uint* sums,
                        __global uchar* patch) {
  const float per_side = 1.0f / window.side;
#define OVER_SIDE(count) (int)(((count) + 0.5f) * per_side)
  const int band_sums = rows * window.side;
  FOR_TEAM(i, (band_sums + 3) / 4, TEAM_SIZE)((__local uint4*)sums)[i] = 0;
  TEAM_BARRIER();

  const int first = (uint)(first_row * window.side) / kSurfPatchSide;
  const int end =
      ((uint)(first_row * window.side + band_sums) + kSurfPatchSide - 1) / kSurfPatchSide;
  const int runs = max(OVER_SIDE(TEAM_SIZE), 1);
  const int run =
      WALK * (int)((end - first + WALK * runs - 0.5f) * native_recip((float)(WALK * runs)));
  FOR_TEAM(task, rows > 0 ? runs * window.side : 0, TEAM_SIZE) {
    const int index = OVER_SIDE(task), column = task - index * window.side;
    const int start = first + index * run, row = OVER_SIDE(start * kSurfPatchSide);
    if (start >= end) break;
#define WALK_COLUMN(usual)                                                                    \
  walk_column(image, window, column, start, min(start + run, end), row, first_row, band_sums, \
              sums, usual)
    if (window.inside && window.side >= kSurfPatchSide) {
      WALK_COLUMN(true);
    } else {
      WALK_COLUMN(false);
    }
  }
  TEAM_BARRIER();

  const int column = TEAM_RANK % kSurfPatchSide, at_once = TEAM_SIZE / kSurfPatchSide;
  const Footprint columns = footprint_of(column, window.side);
#pragma unroll 1
  for (int row = TEAM_RANK < at_once * kSurfPatchSide ? TEAM_RANK / kSurfPatchSide : rows;
       row < rows; row += at_once) {
    patch[patch_index(window, first_row + row, column)] =
        patch_pixel(sums + row * window.side, columns, window.side);
  }
  TEAM_BARRIER();
}

// The first `band_teams` share the listed bands of large windows, which thus start early. After
// them comes a team for each patch, with nothing to do if its window was large.
KERNEL(TEAM_SIZE)
void surf_sample(__global const int* restrict quads, int width, int height,
                 __global const SurfWindow* restrict windows,
                 __global const uint* restrict band_count, __global const uint* restrict bands,
                 uint band_teams, __global uchar* restrict patches) {
  __local uint4 sums[(BAND_SUMS + TEAM_SIZE) / 4];
  const Quads image = {quads, width, height};
  const uint team = get_group_id(0);
  const bool large = team < band_teams;
  const uint end = large ? *band_count : team + 1;
  for (uint i = team; i < end; i += band_teams) {
    const uint band = large ? bands[i] : (i - band_teams) * kSurfPatchSide;
    const size_t patch = band / kSurfPatchSide;
    const SurfWindow window = windows[patch];
    const int rows = band_rows(window);
    sample_band(image, window, band % kSurfPatchSide, large || rows == kSurfPatchSide ? rows : 0,
                (__local uint*)sums, patches + patch * kSurfPatchBytes);
  }
}
#else
INLINE int8 sample_anywhere(Quads image, float8 x, float8 y, bool inside) {
  if (!inside) snap_to_image(image, &x, &y);
  return sample_image(image, x, y);
}

// The weighted sum of a window's column over one row of the patch.
INLINE int8 column_sum(Quads image, SurfWindow window, float8 column, Footprint rows, bool inside) {
  const float8 x = window.x + column * window.step_x, y = window.y + column * window.step_y;
#define SAMPLE(at) \
  sample_anywhere(image, x - (at) * window.step_y, y + (at) * window.step_x, inside)
  const int8 ends =
      rows.first_share * SAMPLE((float)rows.first) + rows.last_share * SAMPLE((float)rows.last);
  // The rest go in pairs, so that their loads overlap.
  int8 whole = 0;
  float at = rows.first + 1;
  for (; at + 1 < rows.last; at += 2) whole += SAMPLE(at) + SAMPLE(at + 1);
  if (at < rows.last) whole += SAMPLE(at);
  return ends + kSurfPatchSide * whole;
}

// A work-item a patch, whatever its window's size.
KERNEL(1)
void surf_sample(__global const int* restrict quads, int width, int height,
                 __global const SurfWindow* restrict windows,
                 __global const uint* restrict band_count, __global const uint* restrict bands,
                 uint band_teams, __global uchar* restrict patches) {
  const Quads image = {quads, width, height};
  const SurfWindow window = windows[get_group_id(0)];
  __global uchar* patch = patches + get_group_id(0) * kSurfPatchBytes;
  Footprint footprints[kSurfPatchSide];
  for (int at = 0; at < kSurfPatchSide; ++at) footprints[at] = footprint_of(at, window.side);
  uint sums[kSurfMaxWindowSamples];
  for (int row = 0; row < kSurfPatchSide; ++row) {
    for (int first = 0; first < window.side; first += SIMD_WIDTH) {
      const float8 column = SMALLER(ELEMENT_OFFSETS + (float)first, window.side - 1.0f);
      UNALIGNED(, int8, sums + first) =
          window.inside ? column_sum(image, window, column, footprints[row], true)
                        : column_sum(image, window, column, footprints[row], false);
    }
    for (int at = 0; at < kSurfPatchSide; ++at)
      patch[patch_index(window, row, at)] = patch_pixel(sums, footprints[at], window.side);
  }
}
#endif
