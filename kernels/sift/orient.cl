// Finds each keypoint's dominant gradient directions in a 36-bin histogram (Lowe 2004, section 5).
// A team a keypoint.

#define BINS 36
#define PEAK_RATIO 0.8f

// Half of each circular smoothing filter: OpenCV's, and six passes of Lowe's mean of three.
__constant float kSmoothing[2][7] = {{6, 4, 1, 0, 0, 0, 0}, {141, 126, 90, 50, 21, 6, 1}};

#if GPU_SHAPE
typedef uint Tally;
#define TALLY_COPIES HISTOGRAM_COPIES
INLINE void tally(__local Tally* tallies, int bin, float magnitude, float weight) {
  atomic_add(tallies + bin * TALLY_COPIES + TEAM_RANK % TALLY_COPIES, (uint)(magnitude * weight));
}
#else
typedef float Tally;
#define TALLY_COPIES \
  SIMD_WIDTH  // Neighbours often share a bin, and would wait for each other's sums.
INLINE void tally(Tally* tallies, int8 bin, float8 magnitude, float8 weight) {
  const IntElements slots = {bin * SIMD_WIDTH + to_ints(ELEMENT_OFFSETS)};
  const FloatElements shares = {magnitude * weight};
#pragma unroll
  for (int i = 0; i < SIMD_WIDTH; ++i) tallies[slots.at[i]] += shares.at[i];
}
#endif

typedef struct {
  Tally tallies[BINS * TALLY_COPIES];
  float raw[BINS];
  float smooth[BINS];
} Directions;

INLINE int wrap_bin(int bin) { return bin < 0 ? bin + BINS : bin >= BINS ? bin - BINS : bin; }

INLINE void smooth_directions(int lowe, TEAM_MEMORY Directions* directions) {
  TEAM_BARRIER();
  FOR_TEAM(bin, BINS, ORIENT_TEAM) {
    Tally sum = 0;
    for (int i = 0; i < TALLY_COPIES; ++i) sum += directions->tallies[bin * TALLY_COPIES + i];
    directions->raw[bin] = sum;
  }
  TEAM_BARRIER();
  FOR_TEAM(bin, BINS, ORIENT_TEAM) {
    float sum = kSmoothing[lowe][0] * directions->raw[bin];
    for (int k = 1; k <= (lowe ? 6 : 2); ++k) {
      sum += kSmoothing[lowe][k] *
             (directions->raw[wrap_bin(bin - k)] + directions->raw[wrap_bin(bin + k)]);
    }
    directions->smooth[bin] = sum;
  }
  TEAM_BARRIER();
}

// The weight of a gradient by its distance squared.
typedef struct {
  float scale;
  float exponent;
  float reach_squared;
} Falloff;

INLINE void count_direction(Gradient gradient, floatn squared, Falloff falloff,
                            TEAM_MEMORY Tally* tallies) {
  const floatn weight = squared <= falloff.reach_squared
                            ? falloff.scale * quick_exp2(squared * falloff.exponent)
                            : 0.0f;
  const intn bin = to_ints(gradient.angle_deg * (BINS / 360.0f) + 0.5f);
  tally(tallies, bin < BINS ? bin : 0, gradient.magnitude, weight);
}

#if GPU_SHAPE
#define RUN_ROWS 4

// A team is bound by the memory's latency, so a work-item loads a run of a column at a time.
INLINE void count_window(Site site, int2 columns, int2 rows, Falloff falloff,
                         __local Tally* tallies) {
  const int width = max(columns.y - columns.x + 1, 0), pitch = site.level.pitch;
  FOR_TEAM(task, width * max((rows.y - rows.x + RUN_ROWS) / RUN_ROWS, 0), ORIENT_TEAM) {
    const int run = (uint)task / width;
    const int dx = columns.x + task - run * width, top = rows.x + run * RUN_ROWS;
    __global const float* at = site.level.pixels + ((site.y + top) * pitch + site.x + dx);
    float column[RUN_ROWS + 2] = {at[-pitch], *at}, right[RUN_ROWS];
#pragma unroll
    for (int i = 0; i < RUN_ROWS; ++i) {
      right[i] = at[1] - at[-1], column[i + 2] = at[pitch];
      if (top + i < rows.y) at += pitch;
    }
#pragma unroll
    for (int i = 0; i < RUN_ROWS; ++i) {
      Gradient gradient = gradient_of(right[i], column[i] - column[i + 2]);
      if (top + i > rows.y) gradient.magnitude = 0;
      const float dy = (float)top + i;
      count_direction(gradient, (float)dx * dx + dy * dy, falloff, tallies);
    }
  }
}
#else
INLINE void count_window(Site site, int2 columns, int2 rows, Falloff falloff, Tally* tallies) {
  for (int dy = rows.x; dy <= rows.y; ++dy) {
    for (int dx = columns.x; dx <= columns.y; dx += SIMD_WIDTH) {
      const float8 x = (float)dx + ELEMENT_OFFSETS;
      count_direction(gradient_at(site, dx, dy, columns.y), x * x + (float)dy * dy, falloff,
                      tallies);
    }
  }
}
#endif

// Leaves the histogram in `directions->smooth`, in no particular unit.
INLINE void count_directions(Site site, int lowe, TEAM_MEMORY Directions* directions) {
  FOR_TEAM(i, BINS * TALLY_COPIES, ORIENT_TEAM) directions->tallies[i] = 0;
  TEAM_BARRIER();

  const int radius = round_to_int(4.5f * site.sigma_px);
  const float variance = 1.5f * 1.5f * site.sigma_px * site.sigma_px;
  const Falloff falloff = {fixed_point_scale(2 * M_PI_F * variance + 1, site.level),
                           -0.5f * M_LOG2E_F / variance, lowe ? (float)radius * radius : INFINITY};
  count_window(site, gradient_range(site.x, radius, site.level.width),
               gradient_range(site.y, radius, site.level.height), falloff, directions->tallies);
  smooth_directions(lowe, directions);
}

INLINE bool is_peak(TEAM_MEMORY const float* histogram, int bin) {
  return histogram[bin] > histogram[wrap_bin(bin - 1)] &&
         histogram[bin] > histogram[wrap_bin(bin + 1)];
}

// Whether a bin gives a keypoint: a peak near the maximum, and among the `limit` highest (0 is
// all).
INLINE bool is_chosen(TEAM_MEMORY const float* histogram, int bin, int limit) {
  if (!is_peak(histogram, bin)) return false;
  float highest = 0;
  for (int i = 0; i < BINS; ++i) highest = LARGER(highest, histogram[i]);
  if (histogram[bin] < PEAK_RATIO * highest) return false;
  if (limit == 0) return true;
  int ahead = 0;
  for (int i = 0; i < BINS; ++i) {
    ahead += (histogram[i] > histogram[bin] || (histogram[i] == histogram[bin] && i < bin)) &&
             is_peak(histogram, i);
  }
  return ahead < limit;
}

// The clockwise angle of the parabola's top through a bin and its neighbours, none of them higher.
INLINE float peak_angle_deg(TEAM_MEMORY const float* histogram, int bin) {
  const float fall_before = histogram[bin] - histogram[wrap_bin(bin - 1)];
  const float fall_after = histogram[bin] - histogram[wrap_bin(bin + 1)];
  const float falls = fall_before + fall_after;
  const float peak = bin + (falls > 0 ? 0.5f * (fall_before - fall_after) / falls : 0);
  const float angle_deg = 360 - (360.0f / BINS) * (peak < 0 ? peak + BINS : peak);
  return angle_deg < 360 ? angle_deg : 0;
}

INLINE float strongest_angle_deg(TEAM_MEMORY const float* histogram) {
  int best = 0;
  for (int bin = 1; bin < BINS; ++bin) {
    if (histogram[bin] > histogram[best]) best = bin;
  }
  return peak_angle_deg(histogram, best);
}

// Lists a keypoint for each chosen peak of each extremum.
KERNEL(ORIENT_TEAM)
void sift_orient(__global const float* restrict SLICED(pyramid),
                 __constant SiftOctave* SLICED(octaves), SiftSettings settings,
                 __global const SiftExtremum* restrict SLICED(extrema), SLICED_LIST_PARAMETERS) {
  OWN_TABLE(octaves), OWN_SLICE(pyramid), OWN_SLICE(extrema), OWN_LIST();
  TEAM_MEMORY Directions directions;
  const uint count = counts->refined;
  for (uint i = counts->past_refined + get_group_id(0); i < count; i += get_num_groups(0)) {
    Site site = site_of(extrema[i].keypoint, pyramid, octaves, settings);
    site.x = extrema[i].cell.x;
    site.y = extrema[i].cell.y;
    count_directions(site, settings.lowe, &directions);
    FOR_TEAM(bin, BINS, ORIENT_TEAM) {
      if (!is_chosen(directions.smooth, bin, settings.max_orientations)) continue;
      ListedKeypoint k = extrema[i].keypoint;
      k.angle_deg = peak_angle_deg(directions.smooth, bin);
      add_keypoint(LIST_ARGUMENTS, k);
    }
  }
}
