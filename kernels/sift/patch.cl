// Resamples a keypoint's surroundings on a small grid in its own frame, for affine shape and pooled
// descriptors. A patch comes from the level whose blur is its spacing, so it costs the same at any
// size. Elements run through it as one long row.

#define PATCH_SIDE kSiftPatchSide
#define PATCH_STEP (1.0f * kSiftPatchStepPercent / 100)  // In sigmas.
#define PATCH_SAMPLES ((PATCH_SIDE * PATCH_SIDE + SIMD_WIDTH - 1) / SIMD_WIDTH * SIMD_WIDTH)
// Those from the second row to the last but one. The first and last columns get no weight.
#define PATCH_GRADIENTS (PATCH_SIDE * (PATCH_SIDE - 2))

#define FOR_TEAM_VECTORS(i, count, team) FOR_TEAM(i, count, (team) * OWN_ELEMENTS)
#if GPU_SHAPE
#define VECTOR_AT(pointer) (*(pointer))
#else
#define VECTOR_AT(pointer) UNALIGNED(__private, float8, pointer)
#endif

// Frames are 2x2 matrices, row by row, of determinant 1.
INLINE float2 transform(float4 frame, float2 v) { return frame.even * v.x + frame.odd * v.y; }

INLINE float2 unit_vector(float angle_deg) {
  const float half_turns = 2 * (angle_deg / 360 - floor(angle_deg / 360));
  return (float2)(cospi(half_turns), sinpi(half_turns));
}

INLINE float4 rotation(float2 unit) { return (float4)(unit.x, -unit.y, unit.y, unit.x); }

// A frame makes an ellipse of the unit circle, and an ellipse needs more blur along its length than
// any level has. So a sample is the mean of three along it, as in anisotropic texture filtering.
typedef struct {
  float width;  // The shorter half-axis.
  float2 tap;   // From one of the three to the next, in units of the blur.
} Stretch;

INLINE Stretch stretch_of(float4 frame) {
  const float upper = dot(frame.lo, frame.lo), lower = dot(frame.hi, frame.hi);
  const float along = (upper - lower) / 2, skew = dot(frame.lo, frame.hi);
  const float excess = sqrt(along * along + skew * skew);
  // The taps' variance, two thirds of their spacing squared, makes up the axes' difference.
  const Stretch stretch = {rsqrt((upper + lower) / 2 + excess),
                           (float2)(sqrt(1.5f * fmax(excess + along, 0.0f)),
                                    copysign(sqrt(1.5f * fmax(excess - along, 0.0f)), skew))};
  return stretch;
}

// The level, counted through all octaves, that suits a patch of this sigma in the image's pixels.
INLINE int level_for(float sigma, SiftSettings settings) {
  const float octaves = log2(PATCH_STEP * sigma / settings.sigma) - settings.first_octave;
  return round_to_int(
      clamp(settings.layers * octaves, 0.0f, settings.octave_count * settings.layers + 2.0f));
}

// Where a patch lies, in the pixels of its level.
typedef struct {
  Level level;
  float2 centre;
  float step;
} Window;

// On one octave's nearest to the level given, for a keypoint whose size is multiplied by `scale`.
INLINE Window window_of(ListedKeypoint k, float scale, int octave, int level,
                        __global const float* pyramid, __constant SiftOctave* octaves,
                        SiftSettings settings) {
  const int layer = clamp(level - octave * settings.layers, 0, settings.layers + 2);
  const float pixel = octave_scale(octave, settings);
  const Window window = {level_of(pyramid, octaves + octave, layer),
                         ((float2)(k.x, k.y) + settings.shift) / pixel,
                         PATCH_STEP * fmin(0.5f * k.size * scale / pixel, 1e6f)};
  return window;
}

// Bilinear, with the border repeated.
INLINE floatn interpolate(Level level, floatn x, floatn y) {
  const int right = level.width > 1, down = level.height > 1;
  x = SMALLER(LARGER(x, 0.0f), level.width - 1.0f);
  y = SMALLER(LARGER(y, 0.0f), level.height - 1.0f);
  const intn column = to_ints(SMALLER(x, level.width - 1.0f - right));
  const intn row = to_ints(SMALLER(y, level.height - 1.0f - down));
  const IntElements offsets = {row * level.pitch + column};
  FloatElements corners[4];
#pragma unroll
  for (int i = 0; i < OWN_ELEMENTS; ++i) {
    __global const float* at = level.pixels + offsets.at[i];
    corners[0].at[i] = at[0];
    corners[1].at[i] = at[right];
    corners[2].at[i] = at[down * level.pitch];
    corners[3].at[i] = at[down * level.pitch + right];
  }
  const floatn across = x - to_floats(column);
  const floatn upper = corners[0].all + (corners[1].all - corners[0].all) * across;
  const floatn lower = corners[2].all + (corners[3].all - corners[2].all) * across;
  return upper + (lower - upper) * (y - to_floats(row));
}

// Samples from the patch's centre.
typedef struct {
  floatn across, down;
} PatchOffset;

INLINE PatchOffset offset_of(int sample) {
  const floatn index = (float)sample + ELEMENT_OFFSETS;
  const floatn row = to_floats(to_ints((index + 0.5f) * (1.0f / PATCH_SIDE)));
  const float middle = (PATCH_SIDE - 1) / 2.0f;
  const PatchOffset offset = {index - row * PATCH_SIDE - middle, row - middle};
  return offset;
}

// Fills the patch, with `reach` taps on either side of each sample: 0 or 1. PoCL cannot pass over
// barriers, so a team that has no use for the patch still comes here, with `wanted` false.
INLINE void sample_patch(Window window, float4 frame, int reach, bool wanted, int team,
                         TEAM_MEMORY float* patch) {
  const float4 steps = frame * window.step;
  const float2 tap = reach ? stretch_of(frame).tap * window.step : 0;
  TEAM_BARRIER();
  FOR_TEAM_VECTORS(i, wanted ? PATCH_SAMPLES : 0, team) {
    PatchOffset offset = offset_of(i);
    offset.down = SMALLER(offset.down, (PATCH_SIDE - 1) / 2.0f);  // The elements left over.
    const floatn x = window.centre.x + steps.x * offset.across + steps.y * offset.down;
    const floatn y = window.centre.y + steps.z * offset.across + steps.w * offset.down;
    floatn sum = 0;
    for (int t = -reach; t <= reach; ++t)
      sum += interpolate(window.level, x + t * tap.x, y + t * tap.y);
    VECTOR_AT(patch + i) = reach ? sum * (1.0f / 3) : sum;
  }
  TEAM_BARRIER();
}

typedef struct {
  floatn right, up;
  floatn weight;
} PatchGradient;

// Weighted by a Gaussian of `width` sigmas about the patch's centre.
INLINE PatchGradient patch_gradient(TEAM_MEMORY float* patch, int gradient, float width) {
  TEAM_MEMORY float* at = patch + PATCH_SIDE + gradient;
  const PatchOffset offset = offset_of(PATCH_SIDE + gradient);
  const floatn weight = quick_exp2((offset.across * offset.across + offset.down * offset.down) *
                                   (-0.5f * M_LOG2E_F * PATCH_STEP * PATCH_STEP / (width * width)));
  const PatchGradient result = {VECTOR_AT(at + 1) - VECTOR_AT(at - 1),
                                VECTOR_AT(at - PATCH_SIDE) - VECTOR_AT(at + PATCH_SIDE),
                                absolute(offset.across) < PATCH_SIDE / 2 - 1.0f ? weight : 0.0f};
  return result;
}

INLINE floatn weighted_magnitude(PatchGradient g) {
  return g.weight * quick_sqrt(g.right * g.right + g.up * g.up);
}
