// Spreads the gradients around each keypoint over 4x4 cells of 8 directions (Lowe 2004, section 6).
// A team a keypoint. Each row of pixels is walked only where it crosses the turned square, which is
// half of the window around it.

#define CELLS 16
#define CLIP 0.2f
#define NORM 512.0f

#define HALF_SIDE 2.4999f  // In cells; short enough that rounding puts no sample outside.

// A sample's place: columns and rows of cells counted from the one before the first, so from 0 to
// 5, and directions in eighths of a turn.
typedef struct {
  floatn column, row, direction;
} Place;

#if GPU_SHAPE
// Bins are fixed point. A rim of cells takes the shares that fall outside, and each row's last is
// the next one's first.
#define CELL_BINS (8 * HISTOGRAM_COPIES)
#define ROW_BINS (5 * CELL_BINS)
// Adding 2 to a smaller float leaves it in the low bits, in these units, with no conversion: a GPU
// has few converters. The 2 disturbs only the top two bits of a sum.
#define SHARE_UNIT 0x1p-22f
#define SUM_MASK 0x3FFFFFFF

typedef struct {
  uint4 bins[(6 * ROW_BINS + CELL_BINS) / 4];
  float8 sums[CELLS];
} Histogram;

INLINE __local uint4* copies_of(__local Histogram* histogram, uint bin) {
  return histogram->bins + (bin + bin / 32 * 8 + 6 * 8) * (HISTOGRAM_COPIES / 4);
}

INLINE void clear_histogram(__local Histogram* histogram) {
  const int count = (4 * ROW_BINS - CELL_BINS) / 4;
#pragma unroll
  for (int i = 0; i < count; i += DESCRIBE_TEAM) {
    if (i + TEAM_RANK < count) copies_of(histogram, 0)[i + TEAM_RANK] = 0;
  }
}

// What keeps a share under 2, and a sum within its mask.
INLINE float share_scale(float total_weight, Level level) {
  return fmin(fixed_point_scale(total_weight, level) / 4 * SHARE_UNIT, 2.0f / 362);
}

// A sample lies between an even direction and an odd one. Work-items that share a copy of the bins
// take the two in opposite orders, which keeps them to different banks.
INLINE void spread(__local Histogram* histogram, Place place, float weight) {
  const float column = place.column - 0.5f + ROUNDER, row = place.row - 0.5f + ROUNDER;
  const float right = place.column - (column - ROUNDER), down = place.row - (row - ROUNDER);
  const uint odd = TEAM_RANK & HISTOGRAM_COPIES;
  const float pairs = 0.5f * place.direction - (odd ? 0.5f : 0);
  const float own = pairs + ROUNDER, other = pairs + (odd ? 0.5f : -0.5f) + ROUNDER;
  const float other_share = 2 * fabs(pairs - (own - ROUNDER));

  // Offsets are in bytes, so that all their constant parts fold.
  const uint cell = 4 * (as_uint(row) * ROW_BINS + as_uint(column) * CELL_BINS -
                         as_uint(ROUNDER) * (ROW_BINS + CELL_BINS) + TEAM_RANK % HISTOGRAM_COPIES);
  const uint offsets[2] = {as_uint(own) % 4 * CELL_BINS + 4 * odd + cell,
                           as_uint(other) % 4 * CELL_BINS + 4 * (odd ^ HISTOGRAM_COPIES) + cell};
#define SHARE(whole, fraction, second) \
  ((second) ? (whole) * (fraction) : (whole) - (whole) * (fraction))
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float share = SHARE(SHARE(weight, down, i / 4), right, i / 2 % 2);
    __local uint* bin = (__local uint*)((__local char*)histogram->bins + offsets[i % 2]);
    atomic_add(bin + i / 4 * ROW_BINS + i / 2 % 2 * CELL_BINS,
               as_uint(share * (i % 2 ? other_share : 1 - other_share) + 2));
  }
}

INLINE void close_histogram(__local Histogram* histogram) {
  FOR_TEAM(bin, kSiftDescriptorLength, DESCRIBE_TEAM) {
    uint4 sums = 0;
#pragma unroll
    for (int i = 0; i < HISTOGRAM_COPIES / 4; ++i) sums += copies_of(histogram, bin)[i];
    ((__local float*)histogram->sums)[bin] = (sums.x + sums.y + sums.z + sums.w) & SUM_MASK;
  }
}

INLINE float8 cell_of(__local const Histogram* histogram, int cell) {
  return histogram->sums[cell];
}
#else
// A cell's directions are one vector, and a rim of cells takes the shares that fall outside.
typedef struct {
  float8 cells[6 * 6];
} Histogram;

INLINE void clear_histogram(Histogram* histogram) {
  for (int i = 0; i < 6 * 6; ++i) histogram->cells[i] = 0;
}

#define share_scale fixed_point_scale

INLINE void spread(Histogram* histogram, Place place, float8 weight) {
  const int8 column = to_ints(SMALLER(place.column, 4.0f)), row = to_ints(SMALLER(place.row, 4.0f));
  const float8 right = place.column - to_floats(column);
  const float8 lower = weight * (place.row - to_floats(row)), upper = weight - lower;
  const IntElements cells = {row * 6 + column};
  const FloatElements directions = {place.direction};
  const FloatElements shares[4] = {
      {upper - upper * right}, {upper * right}, {lower - lower * right}, {lower * right}};
#pragma nounroll
  for (int i = 0; i < SIMD_WIDTH; ++i) {
    // 1 less the distance around the circle, where that is positive.
    const float8 nearness = absolute(absolute(directions.at[i] - ELEMENT_OFFSETS) - 4) - 3;
    const float8 tent = LARGER(nearness, 0.0f);
    float8* cell = histogram->cells + cells.at[i];
    cell[0] += shares[0].at[i] * tent;
    cell[1] += shares[1].at[i] * tent;
    cell[6] += shares[2].at[i] * tent;
    cell[7] += shares[3].at[i] * tent;
  }
}

INLINE void close_histogram(Histogram* histogram) {}

INLINE float8 cell_of(const Histogram* histogram, int cell) {
  return histogram->cells[(cell / 4 + 1) * 6 + cell % 4 + 1];
}
#endif

// How the pixels around a keypoint map to its cells.
typedef struct {
  float cosine, sine;  // Over a cell's width.
  float eighths;       // Its angle.
  float falloff;       // Of the weight's logarithm with the distance squared.
  float scale;
} Axes;

INLINE void count_gradient(Axes axes, floatn dx, float dy, floatn magnitude, floatn direction,
                           TEAM_MEMORY Histogram* histogram) {
  const floatn weight = quick_exp2(dx * dx * axes.falloff + dy * dy * axes.falloff);
  const Place place = {dx * axes.cosine + (dy * axes.sine + 2.5f),
                       (dy * axes.cosine + 2.5f) - dx * axes.sine, direction};
  spread(histogram, place, magnitude * weight * axes.scale);
}

#if GPU_SHAPE
// In eighths of a turn, from -4 to 4. Measuring from the diagonal needs no comparisons.
INLINE float atan2_eighths(float y, float x) {
  const float t = (fabs(y) - fabs(x)) * native_recip(fabs(y) + fabs(x) + 1e-20f);
  return copysign(2 - copysign(1 - atan_deg(t) * (1.0f / 45), x), y);
}

// Each work-item takes a run of the row, so the first loads fetch all of it, and later ones slide.
INLINE void count_row(Site site, Axes axes, int dy, float first, float last,
                      __local Histogram* histogram) {
  first = ceil(first), last = floor(last);
  const float run = floor((last - first) * (1.0f / SIMD_WIDTH)) + 1;
  first += TEAM_COLUMN * run, last = fmin(first + run - 1, last);
  if (first > last) return;
  const int pitch = site.level.pitch;
  __global const float* at = site.level.pixels + ((site.y + dy) * pitch + site.x + (int)first);
  float left = at[-1], middle = *at, right = at[1], above = at[-pitch], below = at[pitch];
#pragma unroll 1
  for (float dx = first; dx <= last; ++dx) {
    const float across = right - left, up = above - below;
    left = middle, middle = right, ++at;
    if (dx + 1 <= last) right = at[1], above = at[-pitch], below = at[pitch];
    count_gradient(axes, dx, dy, quick_sqrt(across * across + up * up),
                   atan2_eighths(up, across) + axes.eighths, histogram);
  }
}
#else
INLINE int round_down(float value) { return (int)value - (value < (int)value); }

INLINE void count_row(Site site, Axes axes, int dy, float first, float last, Histogram* histogram) {
  const int last_dx = round_down(last);
  for (int dx = -round_down(-first); dx <= last_dx; dx += SIMD_WIDTH) {
    const Gradient gradient = gradient_at(site, dx, dy, last_dx);
    const float8 direction = gradient.angle_deg * (8 / 360.0f) + axes.eighths;
    // The elements past the row's end have no weight, but must stay within the histogram.
    count_gradient(axes, SMALLER((float)dx + ELEMENT_OFFSETS, last), dy, gradient.magnitude,
                   direction < 8 ? direction : direction - 8, histogram);
  }
}
#endif

// The dx for which |slope * dx + intercept| < HALF_SIDE, given the slope's reciprocal.
INLINE float2 inside_square(float reciprocal, float intercept) {
  const float middle = -intercept * reciprocal, half_width = HALF_SIDE * fabs(reciprocal);
  return (float2)(middle - half_width, middle + half_width);
}

INLINE void count_gradients(Site site, float angle_deg, TEAM_MEMORY Histogram* histogram) {
  const float cell_px = 3 * site.sigma_px;
  const float turn = angle_deg / 360 - floor(angle_deg / 360);
  const Axes axes = {cospi(2 * turn) / cell_px, sinpi(2 * turn) / cell_px, 8 * turn,
                     -M_LOG2E_F / 8 / (cell_px * cell_px),
                     share_scale((cell_px + 1) * (cell_px + 1), site.level)};
  // Never quite parallel to a row, so that the reciprocals are finite.
  const float least = 1e-6f / cell_px;
  const float over_cosine = 1 / (fabs(axes.cosine) < least ? least : axes.cosine);
  const float over_sine = 1 / (fabs(axes.sine) < least ? least : axes.sine);

  const int radius = round_to_int(cell_px * M_SQRT2_F * 2.5f);
  const int reach = 2.5f * cell_px * cell_px * (fabs(axes.cosine) + fabs(axes.sine));
  const float2 columns = convert_float2(gradient_range(site.x, radius, site.level.width));
  const int2 rows = gradient_range(site.y, min(radius, reach), site.level.height);
  for (int dy = rows.x + TEAM_ROW; dy <= rows.y; dy += TEAM_ROWS(DESCRIBE_TEAM)) {
    const float2 by_column = inside_square(over_cosine, dy * axes.sine);
    const float2 by_row = inside_square(-over_sine, dy * axes.cosine);
    const float first = LARGER(LARGER(by_column.x, by_row.x), columns.x);
    const float last = SMALLER(SMALLER(by_column.y, by_row.y), columns.y);
    if (first <= last) count_row(site, axes, dy, first, last, histogram);
  }
}

INLINE float sum8(float8 v) {
  const float4 four = v.lo + v.hi;
  return (four.x + four.z) + (four.y + four.w);
}

INLINE float sum_cells(TEAM_MEMORY const float* parts) {
  float sum = 0;
  for (int cell = 0; cell < CELLS; ++cell) sum += parts[cell];
  return sum;
}

// `total` is the sum of all clipped bins for RootSIFT, and otherwise of their squares.
INLINE void store_cell(float8 clipped, float total, SiftSettings settings, size_t index,
                       __global uchar* descriptors) {
  const float factor = total > 0 ? NORM / sqrt(total) : 0;
  const float8 bins = settings.root ? sqrt(LARGER(clipped, 0.0f)) : clipped;
  const float8 rounded = SMALLER(bins * factor, 255.0f) + ROUNDER;
  if (settings.float_descriptors) {
    ((__global float8*)descriptors)[index] = rounded - ROUNDER;
  } else {
    ((__global uchar8*)descriptors)[index] = convert_uchar8(as_uint8(rounded) & 255);
  }
}

KERNEL(DESCRIBE_TEAM)
void sift_describe(__global const float* restrict pyramid, __constant SiftOctave* octaves,
                   SiftSettings settings, __global const ListedKeypoint* restrict keypoints,
                   __global const ulong* restrict keys, __global const uint* band_rows,
                   __global uchar* restrict descriptors) {
  TEAM_MEMORY Histogram histogram;
  TEAM_MEMORY float norm_parts[CELLS], clipped_parts[CELLS];
  const size_t row = team_row(band_rows);
  const ListedKeypoint k = keypoints[index_of(keys[row])];

  clear_histogram(&histogram);
  TEAM_BARRIER();
  count_gradients(site_of(k, pyramid, octaves, settings), k.angle_deg, &histogram);
  TEAM_BARRIER();
  close_histogram(&histogram);
  TEAM_BARRIER();

  FOR_TEAM(cell, CELLS, DESCRIBE_TEAM) {
    const float8 bins = cell_of(&histogram, cell);
    norm_parts[cell] = sum8(bins * bins);
  }
  TEAM_BARRIER();
  // On a GPU only the work-items that have a cell need the totals.
  const float limit = TEAM_RANK < CELLS ? CLIP * sqrt(sum_cells(norm_parts)) : 0;
  FOR_TEAM(cell, CELLS, DESCRIBE_TEAM) {
    const float8 bins = SMALLER(cell_of(&histogram, cell), limit);
    clipped_parts[cell] = sum8(settings.root ? bins : bins * bins);
  }
  TEAM_BARRIER();
  const float total = TEAM_RANK < CELLS ? sum_cells(clipped_parts) : 0;
  FOR_TEAM(cell, CELLS, DESCRIBE_TEAM) {
    store_cell(SMALLER(cell_of(&histogram, cell), limit), total, settings, row * CELLS + cell,
               descriptors);
  }
}
