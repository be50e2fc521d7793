// Finds the responses that exceed their 26 neighbours, and moves each to the peak of a quadratic
// through them (Bay et al. 2008, section 3.4).

// Whether `value` exceeds the 3x3 cells around `at`, the middle one only if it is in another layer.
INLINE bool exceeds(float value, __global const float* at, int pitch, bool middle_too) {
  float highest = middle_too ? *at : at[1];
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    if (i != 4) highest = LARGER(highest, at[(i / 3 - 1) * pitch + i % 3 - 1]);
  }
  return value > highest;
}

INLINE float3 peak_offset(__global const float* at, TiledPlane plane) {
#define RESPONSE(x, y, s) at[(s) * layer_floats(plane) + (y) * plane.width + (x)]
  const float twice = 2 * RESPONSE(0, 0, 0);
  const Quadratic q = {
      .gradient = 0.5f * (float3)(RESPONSE(1, 0, 0) - RESPONSE(-1, 0, 0),
                                  RESPONSE(0, 1, 0) - RESPONSE(0, -1, 0),
                                  RESPONSE(0, 0, 1) - RESPONSE(0, 0, -1)),
      .xx = RESPONSE(-1, 0, 0) - twice + RESPONSE(1, 0, 0),
      .yy = RESPONSE(0, -1, 0) - twice + RESPONSE(0, 1, 0),
      .ss = RESPONSE(0, 0, -1) - twice + RESPONSE(0, 0, 1),
      .xy = 0.25f *
            (RESPONSE(1, 1, 0) - RESPONSE(-1, 1, 0) - RESPONSE(1, -1, 0) + RESPONSE(-1, -1, 0)),
      .xs = 0.25f *
            (RESPONSE(1, 0, 1) - RESPONSE(-1, 0, 1) - RESPONSE(1, 0, -1) + RESPONSE(-1, 0, -1)),
      .ys = 0.25f *
            (RESPONSE(0, 1, 1) - RESPONSE(0, -1, 1) - RESPONSE(0, 1, -1) + RESPONSE(0, -1, -1)),
  };
  return newton_step(q);
}

// Whether at least half of a filter's square is unmasked. `mask` counts the caller's pixels.
INLINE bool mostly_unmasked(Integral mask, Frame frame, int x, int y, int side) {
  const int left = round_to_int(x * frame.scale_x), top = round_to_int(y * frame.scale_y);
  const int right = min(round_to_int((x + side) * frame.scale_x), frame.width);
  const int bottom = min(round_to_int((y + side) * frame.scale_y), frame.height);
  return 2 * (ulong)small_box_sum(mask, left, top, right, bottom) >=
         (ulong)(right - left) * (bottom - top);
}

// A team a tile. A candidate is x, y, layer and octave.
KERNEL(TEAM_SIZE)
void surf_find_maxima(__global const float* restrict SLICED(responses),
                      __constant TiledPlane* planes, int layers, float threshold,
                      __global ListCounts* SLICED(counts), uint capacity,
                      __global int4* restrict SLICED(candidates)) {
  OWN_SLICE(responses), OWN_SLICE(counts), OWN_SLICE(candidates);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];

  for (int layer = 1; layer <= layers; ++layer) {
    const int margin = filter_cells(layer + 1) / 2 + 1;
    FOR_TILE(x, y, tile, plane, margin, 1) {
      if (y == plane.top || y == plane.bottom - 1) continue;  // Those are the next bands' rows.
      __global const float* at = responses + row_of(plane, layer, y) + x;
      const float value = *at;
      if (!((value > threshold) & (value > at[-1]) & (value > at[1])) ||
          !exceeds(value, at, plane.width, false) ||
          !exceeds(value, at - layer_floats(plane), plane.width, true) ||
          !exceeds(value, at + layer_floats(plane), plane.width, true)) {
        continue;
      }
      const uint index = atomic_inc(&counts->candidates);
      if (index < capacity) candidates[index] = (int4)(x, y, layer, tile.plane);
    }
  }
}

// A work-item a maximum.
KERNEL(GROUP_SIZE)
void surf_refine(__global const float* restrict SLICED(responses), __constant TiledPlane* planes,
                 __global const int4* restrict SLICED(candidates),
                 __global const uint* restrict SLICED(sums), int pitch,
                 __global const uint* SLICED(mask_sums), int mask_pitch, Frame frame,
                 SLICED_LIST_PARAMETERS) {
  OWN_SLICE(responses), OWN_SLICE(candidates), OWN_SLICE(sums), OWN_SLICE(mask_sums), OWN_LIST();
  const Integral integral = {sums, pitch}, mask = {mask_sums, mask_pitch};
  FOR_CANDIDATES(i) {
    const int4 cell = candidates[i];
    const int layer = cell.z, octave = cell.w, step = 1 << octave,
              side = filter_cells(layer) * step;
    const int2 first = (cell.xy - filter_cells(layer) / 2) * step;
    if (mask_sums && !mostly_unmasked(mask, frame, first.x, first.y, side)) continue;

    const TiledPlane plane = planes[octave];
    __global const float* at = responses + row_of(plane, layer, cell.y) + cell.x;
    const float3 offset = peak_offset(at, plane);
    if (!all(fabs(offset) <= 1) || all(offset == 0)) continue;

    const float3 d = second_derivatives(integral, first.x, first.y, side);
    const ListedKeypoint k = {
        .x = first.x + 0.5f * (side - 1) + offset.x * step,
        .y = first.y + 0.5f * (side - 1) + offset.y * step,
        .size = rint(side + offset.z * 6 * step),
        .response = *at,
        .octave = octave,
        .class_id = sign(d.x + d.y),
    };
    add_keypoint(LIST_ARGUMENTS, k);
  }
}
