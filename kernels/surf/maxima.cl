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

// A cube is the responses at and around a cell, by layer, row and column.
#define CUBE 27
#define CUBE_MIDDLE 13

INLINE bool peaks_in_middle(TEAM_MEMORY const float* cube) {
  float highest = cube[0];
#pragma unroll
  for (int i = 1; i < CUBE; ++i) {
    if (i != CUBE_MIDDLE) highest = LARGER(highest, cube[i]);
  }
  return cube[CUBE_MIDDLE] > highest;
}

INLINE float3 peak_offset(TEAM_MEMORY const float* cube) {
#define RESPONSE(x, y, s) cube[CUBE_MIDDLE + 9 * (s) + 3 * (y) + (x)]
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
#undef RESPONSE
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

// Lists a cell that is the highest of its neighbours in its own layer, if it is so in the stored
// layers next to that. In an outer layer it need only exceed the middle cell, which most fail to.
// A candidate is x, y, layer and octave.
INLINE void list_if_likely(__global const float* at, TiledPlane plane, Integral integral,
                           int layers, int4 cell, __global ListCounts* counts, uint capacity,
                           __global int4* candidates) {
  const int layer = cell.z, octave = cell.w;
  // A GPU would wait for the second layer's loads.
  const bool exceeds_below =
      layer == 1 || exceeds(*at, at - layer_floats(plane), plane.width, true);
  if (!GPU_SHAPE && !exceeds_below) return;
  if (!(exceeds_below &
        (layer == layers || exceeds(*at, at + layer_floats(plane), plane.width, true))))
    return;
  const int outer = layer == 1 ? 0 : layer + 1;
  if (!is_stored(outer, layers) && is_quick(octave, outer) &&
      *at <= quick_response(integral, octave, outer, cell.xy))
    return;
  const uint index = atomic_inc(&counts->candidates);
  if (index < capacity) candidates[index] = cell;
}

#if GPU_SHAPE
#define OWN_ROWS (TILE_ROWS * TILE_COLUMNS / TEAM_SIZE)

// A bit for each of the `rows` cells from `first` down that is above the threshold and its
// neighbours in the layer. The loads all overlap.
INLINE uint peaks_in_column(__global const float* first, int pitch, int rows, float threshold) {
  float values[OWN_ROWS + 2], sides[OWN_ROWS + 2];
#pragma unroll
  for (int i = 0; i < OWN_ROWS + 2; ++i) {
    __global const float* at = first + min(i - 1, rows) * pitch;
    values[i] = *at, sides[i] = fmax(at[-1], at[1]);
  }
  uint peaks = 0;
#pragma unroll
  for (int i = 0; i < OWN_ROWS; ++i) {
    const float around = fmax(fmax(values[i], sides[i]), fmax(values[i + 2], sides[i + 2]));
    peaks |= (values[i + 1] > fmax(fmax(around, sides[i + 1]), threshold)) << i;
  }
  return peaks & ((1 << rows) - 1);
}
#endif

// A team a tile.
KERNEL(TEAM_SIZE)
void surf_find_maxima(__constant ImageRow* SLICED(own),
                      __global const float* restrict SLICED(responses),
                      __constant TiledPlane* SLICED(planes),
                      __global const uint* restrict SLICED(sums), int layers, float threshold,
                      __global ListCounts* SLICED(counts), uint capacity,
                      __global int4* restrict SLICED(candidates)) {
  OWN_TABLE(own), OWN_TABLE(planes), OWN_SLICE(responses), OWN_SLICE(sums), OWN_SLICE(counts),
      OWN_SLICE(candidates);
  const Integral integral = {sums, IntegralPitch(own->width)};
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];

  for (int layer = 1; layer <= layers; ++layer) {
    const int margin = filter_cells(layer + 1) / 2 + 1;
    // A plane's first and last rows in memory are the next bands'.
#if GPU_SHAPE
    const int x = tile.left + TEAM_RANK % TILE_COLUMNS;
    const int own_top = tile.top + TEAM_RANK / TILE_COLUMNS * OWN_ROWS;
    const int top = max(own_top, max(margin, plane.top + 1));
    const int rows = min(own_top + OWN_ROWS, min(plane.height - margin, plane.bottom - 1)) - top;
    if (x < margin || x >= plane.width - margin || rows <= 0) continue;
    __global const float* first = responses + row_of(plane, layer, top) + x;
    for (uint peaks = peaks_in_column(first, plane.width, rows, threshold); peaks != 0;
         peaks &= peaks - 1) {
      const int row = lowest_bit(peaks);
      list_if_likely(first + row * plane.width, plane, integral, layers,
                     (int4)(x, top + row, layer, tile.plane), counts, capacity, candidates);
    }
#else
    FOR_TILE(x, y, tile, plane, margin, 1) {
      if (y == plane.top || y == plane.bottom - 1) continue;
      __global const float* at = responses + row_of(plane, layer, y) + x;
      if ((*at > threshold) & (*at > at[-1]) & (*at > at[1]) &&
          exceeds(*at, at, plane.width, false)) {
        list_if_likely(at, plane, integral, layers, (int4)(x, y, layer, tile.plane), counts,
                       capacity, candidates);
      }
    }
#endif
  }
}

// Fills in the three layers of a candidate's cube at one of its nine places.
INLINE void fill_cube(__global const float* responses, TiledPlane plane, Integral integral,
                      int layers, int4 candidate, int place, TEAM_MEMORY float* cube) {
  const int2 cell = candidate.xy + (int2)(place % 3 - 1, place / 3 - 1);
  const int own = candidate.z, octave = candidate.w;
#pragma unroll
  for (int s = 0; s < 3; ++s)
    cube[9 * s + place] = responses[row_of(plane, clamp(own + s - 1, 1, layers), cell.y) + cell.x];
#pragma unroll 1
  for (int layer = own == 1 ? 0 : layers + 1; layer <= own + 1; layer += layers + 1) {
    cube[9 * (layer - own + 1) + place] = is_quick(octave, layer)
                                              ? quick_response(integral, octave, layer, cell)
                                              : wide_response(integral, octave, layer, cell);
  }
}

// Lists a keypoint for a candidate, if that is a maximum whose peak lies near it.
INLINE void refine(int4 cell, TEAM_MEMORY const float* cube, Integral integral, Integral mask,
                   Frame frame, LIST_PARAMETERS) {
  if (!peaks_in_middle(cube)) return;
  const int layer = cell.z, octave = cell.w, step = 1 << octave, side = filter_cells(layer) * step;
  const int2 first = (cell.xy - filter_cells(layer) / 2) * step;
  if (mask.sums && !mostly_unmasked(mask, frame, first.x, first.y, side)) return;

  const float3 offset = peak_offset(cube);
  if (!all(fabs(offset) <= 1) || all(offset == 0)) return;

  const float3 d = second_derivatives(integral, first.x, first.y, side);
  const ListedKeypoint k = {
      .x = first.x + 0.5f * (side - 1) + offset.x * step,
      .y = first.y + 0.5f * (side - 1) + offset.y * step,
      .size = rint(side + offset.z * 6 * step),
      .response = cube[CUBE_MIDDLE],
      .octave = octave,
      .class_id = sign(d.x + d.y),
  };
  add_keypoint(LIST_ARGUMENTS, k);
}

// The candidates that a team takes at once. On a GPU nine work-items fill each one's cube, since
// their filters share cache lines.
#define CUBES (TEAM_SIZE < 9 ? 1 : TEAM_SIZE / 9)

KERNEL(TEAM_SIZE)
void surf_refine(__constant ImageRow* SLICED(own), __global const float* restrict SLICED(responses),
                 __constant TiledPlane* SLICED(planes), __global const uint* restrict SLICED(sums),
                 int layers, __global const int4* restrict SLICED(candidates),
                 __global const uint* SLICED(mask_sums), SLICED_LIST_PARAMETERS) {
  OWN_TABLE(own), OWN_TABLE(planes), OWN_SLICE(responses), OWN_SLICE(candidates), OWN_SLICE(sums),
      OWN_SLICE(mask_sums), OWN_LIST();
  TEAM_MEMORY float cubes[CUBES][CUBE];
  const Integral integral = {sums, IntegralPitch(own->width)},
                 mask = {mask_sums, IntegralPitch(own->frame.width)};
  const uint end = min(counts->candidates, capacity);
  for (uint first = counts->past_candidates + get_group_id(0) * CUBES; first < end;
       first += get_num_groups(0) * CUBES) {
    const int count = min(end - first, (uint)CUBES);
    FOR_TEAM(i, 9 * count, TEAM_SIZE) {
      const int4 candidate = candidates[first + i / 9];
      fill_cube(responses, planes[candidate.w], integral, layers, candidate, i % 9, cubes[i / 9]);
    }
    TEAM_BARRIER();
    FOR_TEAM(i, count, TEAM_SIZE)
    refine(candidates[first + i], cubes[i], integral, mask, own->frame, LIST_ARGUMENTS);
    TEAM_BARRIER();
  }
}
