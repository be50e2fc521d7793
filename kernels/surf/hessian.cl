// The determinant of the Hessian, approximated by box filters (Bay et al. 2008, section 3.2), for
// every layer of every octave in one launch. The boxes of one filter have equal areas, so their
// weighted sum is taken exactly, in integers.

// Up to this side, a filter's weighted sum fits an int.
#define MAX_QUICK_SIDE 4096

// In cells of the octave's grid; always odd.
INLINE int filter_cells(int layer) { return 9 + 6 * layer; }

// An edge of the 9x9 template, in a filter of `side` pixels.
INLINE int filter_edge(int ninths, int side) { return (2 * ninths * side + 9) / 18; }

#define DETERMINANT(xx, yy, xy) ((xx) * (yy) - 0.81f * (xy) * (xy))

// Dxx, Dyy and Dxy of a filter of any size, from its first pixel.
INLINE float3 second_derivatives(Integral integral, int x, int y, int side) {
#define BOX(left, top, right, bottom)                                              \
  (long)box_sum(integral, x + filter_edge(left, side), y + filter_edge(top, side), \
                x + filter_edge(right, side), y + filter_edge(bottom, side))
  const float third = side / 3, lobe = filter_edge(7, side) - filter_edge(2, side);
  return (float3)((BOX(0, 2, 9, 7) - 3 * BOX(3, 2, 6, 7)) / (third * lobe),
                  (BOX(2, 0, 7, 9) - 3 * BOX(2, 3, 7, 6)) / (third * lobe),
                  (BOX(1, 1, 4, 4) - BOX(5, 1, 8, 4) - BOX(1, 5, 4, 8) + BOX(5, 5, 8, 8)) /
                      (third * third));
}

// Entries for neighbouring cells, `step` pixels apart. A CPU's lanes past `last_lane` repeat it.
INLINE uintn load_cells(__global const uint* at, int step, int last_lane) {
#if GPU_SHAPE
  return *at;
#else
  if (step == 1) return UNALIGNED(__global const, uint8, at);
  if (step == 2) return UNALIGNED(__global const, uint16, at).even;
#define CELL(lane) at[min(lane, last_lane) * step]
  return (uint8)(CELL(0), CELL(1), CELL(2), CELL(3), CELL(4), CELL(5), CELL(6), CELL(7));
#endif
}

INLINE floatn quick_determinants(__global const uint* first, int pitch, int side, int step,
                                 int last_lane) {
#define AT(x, y) \
  load_cells(first + (filter_edge(y, side) * pitch + filter_edge(x, side)), step, last_lane)
#define ACROSS(y) (AT(9, y) - AT(0, y) - 3 * (AT(6, y) - AT(3, y)))
#define DOWN(x) (AT(x, 9) - AT(x, 0) - 3 * (AT(x, 6) - AT(x, 3)))
#define DIAGONAL(y) (AT(4, y) - AT(1, y) - AT(8, y) + AT(5, y))
  const float third = side / 3, lobe = filter_edge(7, side) - filter_edge(2, side);
  const float per_lobe = 1 / (third * lobe), per_square = 1 / (third * third);
  const floatn xx = to_floats(as_intn(ACROSS(7) - ACROSS(2))) * per_lobe;
  const floatn yy = to_floats(as_intn(DOWN(7) - DOWN(2))) * per_lobe;
  const floatn xy =
      to_floats(as_intn(DIAGONAL(4) - DIAGONAL(1) - DIAGONAL(8) + DIAGONAL(5))) * per_square;
  return DETERMINANT(xx, yy, xy);
}

INLINE long layer_floats(TiledPlane plane) {
  return (long)plane.width * (plane.bottom - plane.top);
}

// Where a row of responses starts.
INLINE long row_of(TiledPlane plane, int layer, int y) {
  return plane.offset + layer * layer_floats(plane) + (y - plane.top) * plane.width;
}

// A plane is an octave's grid. Cells whose filter does not fit in the image are never read.
KERNEL(TEAM_SIZE)
void surf_respond(__global const uint* restrict SLICED(sums), int pitch,
                  __constant TiledPlane* planes, int layers,
                  __global float* restrict SLICED(responses)) {
  OWN_SLICE(sums), OWN_SLICE(responses);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  const int step = 1 << tile.plane;
  for (int layer = 0; layer < layers + 2; ++layer) {
    const int margin = filter_cells(layer) / 2, side = filter_cells(layer) * step;

    if (side > MAX_QUICK_SIDE) {
      FOR_TILE(x, y, tile, plane, margin, 1) {
        const Integral integral = {sums, pitch};
        const float3 d =
            second_derivatives(integral, (x - margin) * step, (y - margin) * step, side);
        responses[row_of(plane, layer, y) + x] = DETERMINANT(d.x, d.y, d.z);
      }
      continue;
    }
    FOR_TILE(x, y, tile, plane, margin, LANES) {
      __global const uint* first = sums + ((y - margin) * pitch + (x - margin)) * step;
      const int last_lane = plane.width - margin - 1 - x;
      // The constants give a CPU one loop for each way to load.
      const floatn determinants =
          !GPU_SHAPE && step == 1   ? quick_determinants(first, pitch, side, 1, 0)
          : !GPU_SHAPE && step == 2 ? quick_determinants(first, pitch, side, 2, 0)
                                    : quick_determinants(first, pitch, side, step, last_lane);
      STORE_IN_TILE(float, determinants, responses + row_of(plane, layer, y), x);
    }
  }
}
