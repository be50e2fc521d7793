// Affine shape adaptation (Mikolajczyk and Schmid 2004): stretches a keypoint's patch until its
// gradients are as strong in one direction as in another, and finds the orientation there. A team a
// keypoint. It reads only the keypoint's own octave, which is all that a band holds.
//
// The list has no room for a shape, so the keypoints that are kept have theirs found again.

#define SHAPE_STEPS 2  // More change little, and match no better.
#define SHAPE_WINDOW 3.0f
#define DIRECTION_WINDOW 2.0f

typedef struct {
  float patch[PATCH_SAMPLES];
  floatn moments[3][ORIENT_TEAM];
  Directions directions;
} ShapeMemory;

// The second-moment matrix's xx, xy and yy, summed in a fixed order.
INLINE float3 second_moments(TEAM_MEMORY ShapeMemory* memory) {
  floatn xx = 0, xy = 0, yy = 0;
  FOR_TEAM_VECTORS(i, PATCH_GRADIENTS, ORIENT_TEAM) {
    const PatchGradient g = patch_gradient(memory->patch, i, SHAPE_WINDOW);
    xx += g.weight * g.right * g.right;
    xy -= g.weight * g.right * g.up;
    yy += g.weight * g.up * g.up;
  }
  memory->moments[0][TEAM_RANK] = xx;
  memory->moments[1][TEAM_RANK] = xy;
  memory->moments[2][TEAM_RANK] = yy;
  TEAM_BARRIER();
  float3 sums = 0;
  for (int rank = 0; rank < ORIENT_TEAM; ++rank) {
    const FloatElements parts[3] = {
        {memory->moments[0][rank]}, {memory->moments[1][rank]}, {memory->moments[2][rank]}};
    for (int i = 0; i < OWN_ELEMENTS; ++i)
      sums += (float3)(parts[0].at[i], parts[1].at[i], parts[2].at[i]);
  }
  return sums;
}

// The symmetric frame S' for which S' S' = S M^-1 S, at determinant 1 and no longer than allowed.
INLINE float4 reshape(float4 shape, float3 moments) {
  // A little of the identity keeps a straight edge or a flat patch from dividing by zero.
  const float3 m = moments / (moments.x + moments.z + 1e-6f) + (float3)(1e-3f, 0, 1e-3f);
  const float4 inverse = (float4)(m.z, -m.y, -m.y, m.x) * rsqrt(m.x * m.z - m.y * m.y);
  const float2 first = transform(shape, transform(inverse, shape.even));
  const float2 second = transform(shape, transform(inverse, shape.odd));
  // S' S' is a multiple of the identity plus [x y; y -x], whose size fixes the axes' ratio.
  float2 excess = (float2)((first.x - second.y) / 2, first.y);
  const float most = (kSiftMaxElongation - 1.0f / kSiftMaxElongation) / 2;
  excess *= most / fmax(sqrt(dot(excess, excess)), most);
  const float diagonal = 1 + sqrt(1 + dot(excess, excess));
  return (float4)(diagonal + excess.x, excess.y, excess.y, diagonal - excess.x) *
         rsqrt(2 * diagonal);
}

// On the keypoint's own octave, for a patch that is `width` times as wide as a round one.
INLINE Window own_window(ListedKeypoint k, float width, __global const float* pyramid,
                         __constant SiftOctave* octaves, SiftSettings settings) {
  return window_of(k, 1, octave_of(k, settings), level_for(0.5f * k.size * width, settings),
                   pyramid, octaves, settings);
}

// The blur stays round here. Adapting it too gives longer shapes that repeat less well.
INLINE float4 adapt_shape(Window window, TEAM_MEMORY ShapeMemory* memory) {
  float4 shape = (float4)(1, 0, 0, 1);
  for (int step = 0; step < SHAPE_STEPS; ++step) {
    sample_patch(window, shape, 0, true, ORIENT_TEAM, memory->patch);
    shape = reshape(shape, second_moments(memory));
  }
  return shape;
}

// As count_directions, but a patch has few samples, so each is shared between two bins.
INLINE void count_patch_directions(Window window, float4 shape, bool wanted, int lowe,
                                   TEAM_MEMORY ShapeMemory* memory) {
  TEAM_MEMORY Tally* tallies = memory->directions.tallies;
  FOR_TEAM(i, BINS * TALLY_COPIES, ORIENT_TEAM) tallies[i] = 0;
  sample_patch(window, shape, 1, wanted, ORIENT_TEAM, memory->patch);
  const float width = DIRECTION_WINDOW / PATCH_STEP;
  const float scale = FIXED_POINT_RANGE / (2 * M_PI_F * width * width);
  FOR_TEAM_VECTORS(i, wanted ? PATCH_GRADIENTS : 0, ORIENT_TEAM) {
    const PatchGradient g = patch_gradient(memory->patch, i, DIRECTION_WINDOW);
    const floatn place = atan2_deg(g.up, g.right) * (BINS / 360.0f);
    const intn bin = to_ints(SMALLER(place, BINS - 1.0f));
    const floatn next = SMALLER(place - to_floats(bin), 1.0f);
    const floatn magnitude = weighted_magnitude(g) * scale;
    tally(tallies, bin, magnitude, 1 - next);
    tally(tallies, bin < BINS - 1 ? bin + 1 : 0, magnitude, next);
  }
  smooth_directions(lowe, &memory->directions);
}

// A direction in the patch, as the image has it.
INLINE float image_angle_deg(float4 shape, float patch_angle_deg) {
  const float2 direction = transform(shape, unit_vector(patch_angle_deg));
  const float signed_deg = 180 * atan2pi(direction.y, direction.x);
  const float angle_deg = signed_deg > 0 ? signed_deg : signed_deg + 360;
  return angle_deg < 360 ? angle_deg : 0;
}

// As sift_orient, in each extremum's adapted patch.
KERNEL(ORIENT_TEAM)
void sift_orient_adapted(__global const float* restrict SLICED(pyramid),
                         __constant SiftOctave* SLICED(octaves), SiftSettings settings,
                         __global const SiftExtremum* restrict SLICED(extrema),
                         SLICED_LIST_PARAMETERS) {
  OWN_TABLE(octaves), OWN_SLICE(pyramid), OWN_SLICE(extrema), OWN_LIST();
  TEAM_MEMORY ShapeMemory memory;
  const uint count = counts->refined;
  for (uint i = counts->past_refined + get_group_id(0); i < count; i += get_num_groups(0)) {
    ListedKeypoint k = extrema[i].keypoint;
    const float4 shape = adapt_shape(own_window(k, 1, pyramid, octaves, settings), &memory);
    count_patch_directions(own_window(k, stretch_of(shape).width, pyramid, octaves, settings),
                           shape, true, settings.lowe, &memory);
    FOR_TEAM(bin, BINS, ORIENT_TEAM) {
      if (!is_chosen(memory.directions.smooth, bin, settings.max_orientations)) continue;
      k.angle_deg = image_angle_deg(shape, peak_angle_deg(memory.directions.smooth, bin));
      add_keypoint(LIST_ARGUMENTS, k);
    }
  }
}

// Writes each row's frame, after giving a supplied keypoint that lacks an angle its strongest one.
KERNEL(ORIENT_TEAM)
void sift_find_frames(__global const float* restrict pyramid, __constant SiftOctave* octaves,
                      SiftSettings settings, __global ListedKeypoint* keypoints,
                      __global const ulong* restrict keys, __global const uint* band_rows,
                      __global float4* restrict frames) {
  TEAM_MEMORY ShapeMemory memory;
  const size_t row = team_row(band_rows);
  __global ListedKeypoint* listed = keypoints + index_of(keys[row]);
  ListedKeypoint k = *listed;
  const bool orient = k.angle_deg < 0 && !settings.upright;
  const float4 shape = adapt_shape(own_window(k, 1, pyramid, octaves, settings), &memory);
  count_patch_directions(own_window(k, stretch_of(shape).width, pyramid, octaves, settings), shape,
                         orient, settings.lowe, &memory);
#if GPU_SHAPE
  barrier(CLK_GLOBAL_MEM_FENCE);  // Everyone has read the keypoint.
#endif
  if (TEAM_RANK != 0) return;

  if (k.angle_deg < 0) {
    k.angle_deg =
        orient ? image_angle_deg(shape, strongest_angle_deg(memory.directions.smooth)) : 0;
    listed->angle_deg = k.angle_deg;
  }
  const float4 inverse = (float4)(shape.w, -shape.y, -shape.z, shape.x);
  const float2 along = transform(inverse, unit_vector(k.angle_deg));
  const float4 turn = rotation(along * rsqrt(dot(along, along)));
  const float2 first = transform(shape, turn.even), second = transform(shape, turn.odd);
  frames[row] = (float4)(first.x, second.x, first.y, second.y);
}
