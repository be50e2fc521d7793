// The determinant of the Hessian, approximated by box filters (Bay et al. 2008, section 3.2), for
// every octave in one launch. The boxes of one filter have equal areas, so their weighted sum is
// taken exactly, in integers.
//
// Only the layers from 1 to `layers`, which can hold a maximum, are stored. The two outer ones are
// wanted at few cells, so maxima.cl computes them there.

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

INLINE long layer_floats(TiledPlane plane) {
  return (long)plane.width * (plane.bottom - plane.top);
}

INLINE bool is_stored(int layer, int layers) { return layer >= 1 && layer <= layers; }

// Where a row of responses starts.
INLINE long row_of(TiledPlane plane, int layer, int y) {
  return plane.offset + (layer - 1) * layer_floats(plane) + (y - plane.top) * plane.width;
}

// Sums of the corners on one edge of the template, given AT(x, y) for a corner.
#define CORNER(x, y) (filter_edge(y, side) * pitch + filter_edge(x, side))
#define ACROSS(y) (AT(9, y) - AT(0, y) - 3 * (AT(6, y) - AT(3, y)))
#define LOBE(y) (AT(7, y) - AT(2, y))
#define DIAGONAL(y) (AT(4, y) - AT(1, y) - AT(8, y) + AT(5, y))

INLINE floatn quick_determinant(uintn xx_sum, uintn yy_sum, uintn xy_sum, int side) {
  const float third = side / 3, lobe = filter_edge(7, side) - filter_edge(2, side);
  const float per_lobe = 1 / (third * lobe), per_square = 1 / (third * third);
  const floatn xx = to_floats(as_intn(xx_sum)) * per_lobe,
               yy = to_floats(as_intn(yy_sum)) * per_lobe;
  const floatn xy = to_floats(as_intn(xy_sum)) * per_square;
  return DETERMINANT(xx, yy, xy);
}

#define QUICK_DETERMINANT(side)                                                         \
  quick_determinant(ACROSS(7) - ACROSS(2), LOBE(9) - LOBE(0) - 3 * (LOBE(6) - LOBE(3)), \
                    DIAGONAL(4) - DIAGONAL(1) - DIAGONAL(8) + DIAGONAL(5), side)

// Of one cell, whose filter is at most MAX_QUICK_SIDE.
INLINE float quick_response(Integral integral, int octave, int layer, int2 cell) {
  const int side = filter_cells(layer) << octave, pitch = integral.pitch;
  const int2 first = (cell - filter_cells(layer) / 2) << octave;
#define AT(x, y) integral.sums[first.s1 * pitch + first.s0 + CORNER(x, y)]
  return first_element(QUICK_DETERMINANT(side));
#undef AT
}

INLINE float wide_response(Integral integral, int octave, int layer, int2 cell) {
  const int2 first = (cell - filter_cells(layer) / 2) << octave;
  const float3 d = second_derivatives(integral, first.x, first.y, filter_cells(layer) << octave);
  return DETERMINANT(d.x, d.y, d.z);
}

INLINE bool is_quick(int octave, int layer) {
  return filter_cells(layer) << octave <= MAX_QUICK_SIDE;
}

#if GPU_SHAPE
// Filters that lie a third of their side apart down a column have 14 of their 32 corners in common,
// so a work-item takes a chain of them.
#define CHAIN 8

INLINE void respond_along_chain(__global const uint* first, int pitch, int side, int count,
                                __global float* response, int stride) {
#define AT(x, y) first[CORNER(x, y)]
  uint3 lobes = (uint3)(LOBE(0), LOBE(3), LOBE(6));
  uint cross = DIAGONAL(1) - DIAGONAL(5);
#pragma unroll 1
  for (int i = 0; i < count; ++i, first += side / 3 * pitch, response += stride) {
    const uint next_lobe = LOBE(9), next_cross = DIAGONAL(4) - DIAGONAL(8);
    *response =
        quick_determinant(ACROSS(7) - ACROSS(2), next_lobe - lobes.x - 3 * (lobes.z - lobes.y),
                          next_cross - cross, side);
    lobes = (uint3)(lobes.yz, next_lobe), cross = next_cross;
  }
}

// The teams of a column of tiles share its chains, whatever rows those lie on.
INLINE void respond_quickly(Tile tile, TiledPlane plane, int layer, __global const uint* sums,
                            int pitch, __global float* responses) {
  const int step = 1 << tile.plane, margin = filter_cells(layer) / 2, gap = filter_cells(layer) / 3;
  const int x = tile.left + TEAM_RANK % TILE_COLUMNS, top = max(plane.top, margin);
  if (x < margin || x >= plane.width - margin) return;
  const int at_once = TEAM_SIZE / TILE_COLUMNS;
  const int tiles_down = (plane.bottom - plane.top + TILE_ROWS - 1) / TILE_ROWS;
  for (uint chain = (tile.top - plane.top) / TILE_ROWS * at_once + TEAM_RANK / TILE_COLUMNS;;
       chain += tiles_down * at_once) {
    const int y = top + chain / gap * gap * (CHAIN - 1) + chain;
    const int rows = END_ROW(plane, margin) - y;
    if (rows <= 0) return;
    respond_along_chain(sums + ((y - margin) * pitch + (x - margin)) * step, pitch,
                        filter_cells(layer) * step,
                        rows > gap * (CHAIN - 1) ? CHAIN : (uint)(rows - 1) / gap + 1,
                        responses + row_of(plane, layer, y) + x, gap * plane.width);
  }
}
#else
// Entries for neighbouring cells, `step` pixels apart. The elements past `last_element` repeat it.
INLINE uint8 load_cells(__global const uint* at, int step, int last_element) {
  if (step == 1) return UNALIGNED(__global const, uint8, at);
  if (step == 2) return UNALIGNED(__global const, uint16, at).even;
#define CELL(element) at[min(element, last_element) * step]
  return (uint8)(CELL(0), CELL(1), CELL(2), CELL(3), CELL(4), CELL(5), CELL(6), CELL(7));
}

INLINE float8 respond_along_row(__global const uint* first, int pitch, int side, int step,
                                int last_element) {
#define AT(x, y) load_cells(first + CORNER(x, y), step, last_element)
  return QUICK_DETERMINANT(side);
}

INLINE void respond_quickly(Tile tile, TiledPlane plane, int layer, __global const uint* sums,
                            int pitch, __global float* responses) {
  const int step = 1 << tile.plane, margin = filter_cells(layer) / 2,
            side = filter_cells(layer) * step;
  FOR_TILE(x, y, tile, plane, margin, SIMD_WIDTH) {
    __global const uint* first = sums + ((y - margin) * pitch + (x - margin)) * step;
    // The constants give one loop for each way to load.
    const float8 determinants =
        step == 1   ? respond_along_row(first, pitch, side, 1, 0)
        : step == 2 ? respond_along_row(first, pitch, side, 2, 0)
                    : respond_along_row(first, pitch, side, step, plane.width - margin - 1 - x);
    STORE_IN_TILE(float, determinants, responses + row_of(plane, layer, y), x);
  }
}
#endif

// A plane is an octave's grid. Cells whose filter does not fit in the image are never read.
KERNEL(TEAM_SIZE)
void surf_respond(__constant ImageRow* SLICED(own), __global const uint* restrict SLICED(sums),
                  __constant TiledPlane* SLICED(planes), int layers,
                  __global float* restrict SLICED(responses)) {
  OWN_TABLE(own), OWN_TABLE(planes), OWN_SLICE(sums), OWN_SLICE(responses);
  // On a GPU the last octaves go first, since their tiles are the slowest.
  const Tile tile =
      tile_of(GPU_SHAPE ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0), planes);
  const TiledPlane plane = planes[tile.plane];
  const Integral integral = {sums, IntegralPitch(own->width)};
  for (int layer = 1; layer <= layers; ++layer) {
    if (is_quick(tile.plane, layer)) {
      respond_quickly(tile, plane, layer, sums, integral.pitch, responses);
      continue;
    }
    FOR_TILE(x, y, tile, plane, filter_cells(layer) / 2, 1) {
      responses[row_of(plane, layer, y) + x] =
          wide_response(integral, tile.plane, layer, (int2)(x, y));
    }
  }
}
