// Spreads the gradients around each keypoint over 4x4 cells of 8 directions (Lowe 2004, section 6).
// A team a keypoint. Each row of pixels is walked only where it crosses the turned square, which is
// half of the window around it.

#define CELLS 16
#define CLIP 0.2f
#define NORM 512.0f

// A sample's place: columns and rows of cells counted from the one before the first, so from 0 to
// 5, and directions from 0 to 8.
typedef struct {
  floatn column, row, direction;
} Place;

#if GPU_SHAPE
typedef struct {
  uint bins[kSiftDescriptorLength * HISTOGRAM_COPIES];
  float sums[kSiftDescriptorLength];
} Histogram;

INLINE void clear_histogram(__local Histogram* histogram) {
  FOR_TEAM(i, kSiftDescriptorLength * HISTOGRAM_COPIES, DESCRIBE_TEAM) histogram->bins[i] = 0;
}

INLINE void spread(__local Histogram* histogram, Place place, float weight) {
  const int column = place.column, row = place.row, direction = place.direction;
  const float right = place.column - column, down = place.row - row,
              next = place.direction - direction;
  __local uint* bins = histogram->bins + TEAM_RANK % HISTOGRAM_COPIES;
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const uint cell_column = column - 1 + corner % 2, cell_row = row - 1 + corner / 2;
    if ((cell_column | cell_row) >= 4) continue;
    const float share = weight * (corner / 2 ? down : 1 - down) * (corner % 2 ? right : 1 - right);
    __local uint* cell = bins + (cell_row * 4 + cell_column) * 8 * HISTOGRAM_COPIES;
    atomic_add(cell + (direction & 7) * HISTOGRAM_COPIES, (uint)(share * (1 - next)));
    atomic_add(cell + ((direction + 1) & 7) * HISTOGRAM_COPIES, (uint)(share * next));
  }
}

INLINE void close_histogram(__local Histogram* histogram) {
  FOR_TEAM(bin, kSiftDescriptorLength, DESCRIBE_TEAM) {
    uint sum = 0;
    // Each starts at a different copy, and so in a different bank.
    const int first = bin * HISTOGRAM_COPIES / 32;
#pragma unroll
    for (int i = 0; i < HISTOGRAM_COPIES; ++i) {
      sum += histogram->bins[bin * HISTOGRAM_COPIES + (first + i) % HISTOGRAM_COPIES];
    }
    histogram->sums[bin] = sum;
  }
}

INLINE float8 cell_of(__local const Histogram* histogram, int cell) {
  return vload8(cell, histogram->sums);
}
#else
// A cell's directions are one vector, and a rim of cells takes the shares that fall outside.
typedef struct {
  float8 cells[6 * 6];
} Histogram;

INLINE void clear_histogram(Histogram* histogram) {
  for (int i = 0; i < 6 * 6; ++i) histogram->cells[i] = 0;
}

INLINE void spread(Histogram* histogram, Place place, float8 weight) {
  const int8 column = to_ints(SMALLER(place.column, 4.0f)), row = to_ints(SMALLER(place.row, 4.0f));
  const float8 right = place.column - to_floats(column);
  const float8 lower = weight * (place.row - to_floats(row)), upper = weight - lower;
  const IntLanes cells = {row * 6 + column};
  const FloatLanes directions = {place.direction};
  const FloatLanes shares[4] = {
      {upper - upper * right}, {upper * right}, {lower - lower * right}, {lower * right}};
#pragma nounroll
  for (int i = 0; i < LANES; ++i) {
    // 1 less the distance around the circle, where that is positive.
    const float8 nearness = absolute(absolute(directions.at[i] - LANE_OFFSETS) - 4) - 3;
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

INLINE int round_down(float value) { return (int)value - (value < (int)value); }

// The dx for which |slope * dx + intercept| < 2.5, given the slope's reciprocal.
INLINE float2 inside_square(float reciprocal, float intercept) {
  const float middle = -intercept * reciprocal, half_width = 2.5f * fabs(reciprocal);
  return (float2)(middle - half_width, middle + half_width);
}

INLINE void count_gradients(Site site, float angle_deg, TEAM_MEMORY Histogram* histogram) {
  const float cell_px = 3 * site.sigma_px;
  const float turn = angle_deg / 360 - floor(angle_deg / 360);
  const float cosine = cospi(2 * turn) / cell_px, sine = sinpi(2 * turn) / cell_px;
  // Never quite parallel to a row, so that the reciprocals are finite.
  const float least = 1e-6f / cell_px;
  const float over_cosine = 1 / (fabs(cosine) < least ? least : cosine);
  const float over_sine = 1 / (fabs(sine) < least ? least : sine);
  const float scale = fixed_point_scale((cell_px + 1) * (cell_px + 1), site.level);

  const int radius = round_to_int(cell_px * M_SQRT2_F * 2.5f);
  const int reach = 2.5f * cell_px * cell_px * (fabs(cosine) + fabs(sine));
  const float2 columns = convert_float2(gradient_range(site.x, radius, site.level.width));
  const int2 rows = gradient_range(site.y, min(radius, reach), site.level.height);
  for (int dy = rows.x + TEAM_ROW; dy <= rows.y; dy += TEAM_ROWS(DESCRIBE_TEAM)) {
    const float2 by_column = inside_square(over_cosine, dy * sine);
    const float2 by_row = inside_square(-over_sine, dy * cosine);
    const float first = LARGER(LARGER(by_column.x, by_row.x), columns.x);
    const float last = SMALLER(SMALLER(by_column.y, by_row.y), columns.y);
    if (first > last) continue;
    const int last_dx = round_down(last);
    for (int dx = -round_down(-first) + TEAM_COLUMN; dx <= last_dx; dx += LANES) {
      const Gradient gradient = gradient_at(site, dx, dy, last_dx);
      const floatn x = (float)dx + LANE_OFFSETS;
      const floatn across = x * cosine + dy * sine, down = dy * cosine - x * sine;
      const floatn weight = quick_exp2((across * across + down * down) * (-M_LOG2E_F / 8));
      const floatn direction = gradient.angle_deg * (8 / 360.0f) + 8 * turn;
      // Rounding can put a sample a hair outside, where its share would turn negative.
      const Place place = {LARGER(across + 2.5f, 0.0f), LARGER(down + 2.5f, 0.0f),
                           direction < 8 ? direction : direction - 8};
      spread(histogram, place, gradient.magnitude * weight * scale);
    }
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
