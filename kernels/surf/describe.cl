// Sums each patch's Haar responses over 4x4 cells (Bay et al. 2008, section 4.2). On a GPU a
// work-item takes a cell, and a work-group several keypoints; on a CPU a work-item takes a
// keypoint.

#define CELL_SIDE 5
#define CELL_TEAM (GPU_SHAPE ? kSurfCells : 1)

INLINE float field_weight(int at) {
  return first_element(quick_exp2((at - 9.5f) * (at - 9.5f) * (-M_LOG2E_F / (2 * 3.3f * 3.3f))));
}

// The extended descriptor's eight sums: dx and |dx| where dy >= 0 and where dy < 0, then dy and
// |dy| where dx >= 0 and where dx < 0.
INLINE float8 sum_cell(__global const uchar* patch, int cell) {
  const int left = cell % 4 * CELL_SIDE, top = cell / 4 * CELL_SIDE;
  float column_weights[CELL_SIDE];
#pragma unroll
  for (int i = 0; i < CELL_SIDE; ++i) column_weights[i] = field_weight(left + i);
  float8 sums = 0;
  for (int y = top; y < top + CELL_SIDE; ++y) {
    const float row_weight = field_weight(y);
#pragma unroll
    for (int i = 0; i < CELL_SIDE; ++i) {
      __global const uchar* at = patch + y * kSurfPatchSide + left + i;
      const int falling = at[kSurfPatchSide + 1] - at[0], rising = at[1] - at[kSurfPatchSide];
      const float dx = falling + rising, dy = falling - rising;
      const float8 terms = (float8)(dx, fabs(dx), dx, fabs(dx), dy, fabs(dy), dy, fabs(dy));
      const int8 negative = (float8)((float4)dy, (float4)dx) < 0.0f;
      sums += negative == (int8)(0, 0, -1, -1, 0, 0, -1, -1)
                  ? terms * (row_weight * column_weights[i])
                  : 0.0f;
    }
  }
  return sums;
}

KERNEL(TEAM_SIZE)
void surf_describe(__global const uchar* restrict patches, uint count, int extended,
                   __global uint* band_count, __global float* restrict descriptors) {
  if (get_global_id(0) == 0) *band_count = 0;  // For the next windows, which saves them a launch.
  TEAM_MEMORY float all_squares[TEAM_SIZE / CELL_TEAM * kSurfCells];
  TEAM_MEMORY float* squares = all_squares + TEAM_RANK / CELL_TEAM * kSurfCells;
  const size_t row = get_global_id(0) / CELL_TEAM;
  const int first_cell = TEAM_RANK % CELL_TEAM;
  float8 cells[kSurfCells / CELL_TEAM];

  for (int i = 0; i < kSurfCells / CELL_TEAM && row < count; ++i) {
    float8 sums = sum_cell(patches + row * kSurfPatchBytes, first_cell + i);
    if (!extended) sums = (float8)(sums.s0415 + sums.s2637, 0, 0, 0, 0);
    cells[i] = sums;
    squares[first_cell + i] = dot(sums.lo, sums.lo) + dot(sums.hi, sums.hi);
  }
  TEAM_BARRIER();
  if (row >= count) return;

  float total = 0;
  for (int cell = 0; cell < kSurfCells; ++cell) total += squares[cell];
  const float scale = total > 0 ? rsqrt(total) : 0;
  for (int i = 0; i < kSurfCells / CELL_TEAM; ++i) {
    if (extended) {
      ((__global float8*)descriptors)[row * kSurfCells + first_cell + i] = cells[i] * scale;
    } else {
      ((__global float4*)descriptors)[row * kSurfCells + first_cell + i] = cells[i].lo * scale;
    }
  }
}
