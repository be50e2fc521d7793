// Walks several planes in one launch, a team a tile.

typedef struct {
  int plane;
  int left;
  int top;
} Tile;

INLINE Tile tile_of(uint group, __constant TiledPlane* planes) {
  int plane = 0;
  while (group >= planes[plane].groups_end) ++plane;
  const uint index = group - (plane == 0 ? 0 : planes[plane - 1].groups_end);
  const uint across = planes[plane].tiles_across;
  const Tile tile = {plane, index % across * TILE_COLUMNS,
                     planes[plane].top + index / across * TILE_ROWS};
  return tile;
}

INLINE Tile find_tile(__constant TiledPlane* planes) { return tile_of(get_group_id(0), planes); }

#define END_ROW(plane, margin) min((plane).bottom, (plane).height - (margin))

// Visits the tile's pixels that are at least `margin` from the plane's edges. A CPU steps by
// `step`, and its last vector of a row may overshoot.
#if GPU_SHAPE
#define FOR_TILE(x, y, tile, plane, margin, step)                                                 \
  for (int x = (tile).left + TEAM_RANK % TILE_COLUMNS, y = (tile).top + TEAM_RANK / TILE_COLUMNS; \
       y < (tile).top + TILE_ROWS; y += TEAM_SIZE / TILE_COLUMNS)                                 \
    if (min(x, y) >= (margin) && x < (plane).width - (margin) && y < END_ROW(plane, margin))
#else
#define FOR_TILE(x, y, tile, plane, margin, step)                                                \
  for (int y = max((tile).top, margin); y < min((tile).top + TILE_ROWS, END_ROW(plane, margin)); \
       ++y)                                                                                      \
    for (int x##_end = min((tile).left + TILE_COLUMNS, (plane).width - (margin)),                \
             x = max((tile).left, margin);                                                       \
         x < x##_end; x += (step))
#endif

// On a GPU, a work-item may instead take a strip: this many pixels, down from strip_of. Its loads
// can then all be under way at once, where FOR_TILE waits for each pixel's in turn.
#if GPU_SHAPE
#define STRIP_ROWS (TILE_ROWS * TILE_COLUMNS / TEAM_SIZE)
#define FOR_STRIP(i) UNROLLED(i, STRIP_ROWS)
INLINE int2 strip_of(Tile tile) {
  return (int2)(tile.left + TEAM_RANK % TILE_COLUMNS,
                tile.top + TEAM_RANK / TILE_COLUMNS * STRIP_ROWS);
}
#endif

// Stores the elements from column `x` that belong to this tile, since the rest are another team's.
#if GPU_SHAPE
#define STORE_IN_TILE(type, elements, row, x) ((row)[x] = (elements))
#else
#define STORE_IN_TILE(type, elements, row, x) STORE_VECTOR_IN_TILE(type, 8, elements, row, x)
#define STORE_VECTOR_IN_TILE(type, width, elements, row, x)                                        \
  if (x + width <= x##_end) {                                                                      \
    UNALIGNED(__global, type##width, (row) + x) = (elements);                                      \
  } else {                                                                                         \
    const union {                                                                                  \
      type##width all;                                                                             \
      type at[width];                                                                              \
    } last = {elements};                                                                           \
    for (int element = 0; x + element < x##_end; ++element) (row)[x + element] = last.at[element]; \
  }
#endif
