// Descriptors from patches: of affine frames, and pooled over several window sizes (Dong and Soatto
// 2015). A team a keypoint. Every size has its samples in the same places among the cells, so sizes
// are added sample by sample, with no atomics, and spread over the cells once.
//
// A keypoint's sizes lie on several octaves, and so in several passes of a banded image. All sums
// are integers, on a CPU too, so that they do not depend on how the passes divide them.

#define CELL_SAMPLES 4  // A cell of 3 sigmas; it reaches as many again into its neighbours.
#define DIRECTION_PITCH ((PATCH_GRADIENTS + 31) / 32 * 32)  // A sample keeps to one bank.

INLINE void add_gradients(TEAM_MEMORY float* patch, bool wanted, float scale,
                          TEAM_MEMORY uint* by_direction) {
  FOR_TEAM_VECTORS(i, wanted ? PATCH_GRADIENTS : 0, DESCRIBE_TEAM) {
    const PatchGradient g = patch_gradient(patch, i, 2 * CELL_SAMPLES * PATCH_STEP);
    const floatn place = atan2_deg(g.up, g.right) * (8 / 360.0f);
    const floatn magnitude = weighted_magnitude(g) * scale;
    const intn direction = to_ints(place);
    const floatn next = magnitude * (place - to_floats(direction));
    const IntElements slots[2] = {{(direction & 7) * DIRECTION_PITCH},
                                  {((direction + 1) & 7) * DIRECTION_PITCH}};
    const IntElements shares[2] = {{to_ints(magnitude - next + 0.5f)}, {to_ints(next + 0.5f)}};
#pragma unroll
    for (int element = 0; element < OWN_ELEMENTS; ++element) {
      by_direction[slots[0].at[element] + i + element] += shares[0].at[element];
      by_direction[slots[1].at[element] + i + element] += shares[1].at[element];
    }
  }
}

// A cell's share of its samples in a row or column, in eighths: 1, 3, 5, 7, 7, 5, 3, 1.
INLINE uint tent(int i) { return i < CELL_SAMPLES ? 2 * i + 1 : 4 * CELL_SAMPLES - 1 - 2 * i; }
#define CELL_WEIGHT 1024  // Over all of a cell's samples.

INLINE uint sum_cell(TEAM_MEMORY const uint* samples, int cell) {
  samples += (cell / 4 * PATCH_SIDE + cell % 4) * CELL_SAMPLES + 1;
  uint sum = 0;
#pragma unroll
  for (int x = 0; x < 2 * CELL_SAMPLES; ++x) {
    uint column = 0;
#pragma unroll
    for (int y = 0; y < 2 * CELL_SAMPLES; ++y) column += tent(y) * samples[y * PATCH_SIDE + x];
    sum += tent(x) * column;
  }
  return sum;
}

// Adds the sizes that lie in this pass to each row's `sums`. Without `frames`, keypoints are round.
KERNEL(DESCRIBE_TEAM)
void sift_pool(__global const float* restrict pyramid, __constant SiftOctave* octaves,
               SiftSettings settings, SiftPooling pooling,
               __global const ListedKeypoint* restrict keypoints,
               __global const ulong* restrict keys, __global const float4* frames,
               __global uint* restrict sums) {
  TEAM_MEMORY float patch[PATCH_SAMPLES];
  TEAM_MEMORY uint by_direction[8 * DIRECTION_PITCH];
  const size_t row = get_group_id(0);
  const ListedKeypoint k = keypoints[index_of(keys[row])];
  const float4 frame = frames ? frames[row] : rotation(unit_vector(k.angle_deg));
  const float width = frames ? stretch_of(frame).width : 1;

  bool begun = false;
  for (int size = 0; size < pooling.sizes; ++size) {
    const float scale = pooling.first_scale + size * pooling.scale_step;
    const int level = level_for(0.5f * k.size * scale * width, settings);
    const int octave = clamp((level - 1) / settings.layers, 0, settings.octave_count - 1);
    const Window window = window_of(k, scale, octave, level, pyramid, octaves, settings);
    const int y = clamp((int)window.centre.y, 0, window.level.height - 1);
    const bool here = y >= octaves[octave].top && y < octaves[octave].bottom;
    FOR_TEAM(i, here && !begun ? 8 * DIRECTION_PITCH : 0, DESCRIBE_TEAM) by_direction[i] = 0;
    begun |= here;
    sample_patch(window, frame, frames != 0, here, DESCRIBE_TEAM, patch);
    add_gradients(patch, here, FIXED_POINT_RANGE / CELL_WEIGHT / pooling.sizes, by_direction);
  }
  TEAM_BARRIER();
  FOR_TEAM(i, begun ? kSiftDescriptorLength : 0, DESCRIBE_TEAM) {
    const int direction = i / CELLS, cell = i % CELLS;
    sums[row * kSiftDescriptorLength + 8 * cell + direction] +=
        sum_cell(by_direction + direction * DIRECTION_PITCH, cell);
  }
}

// Clips and normalises the sums as sift_describe does. A work-item a row.
KERNEL(GROUP_SIZE)
void sift_finish_pooled(SiftSettings settings, __global const uint8* restrict sums, uint count,
                        __global uchar* restrict descriptors) {
  const size_t row = get_global_id(0);
  if (row >= count) return;
  float8 cells[CELLS], squares = 0, totals = 0;
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell) {
    cells[cell] = convert_float8(sums[row * CELLS + cell]);
    squares += cells[cell] * cells[cell];
  }
  const float limit = CLIP * sqrt(sum8(squares));
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell) {
    cells[cell] = SMALLER(cells[cell], limit);
    totals += settings.root ? cells[cell] : cells[cell] * cells[cell];
  }
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell)
    store_cell(cells[cell], sum8(totals), settings, row * CELLS + cell, descriptors);
}
