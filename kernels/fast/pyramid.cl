// The pyramid of FAST and ORB. Plane 0 is the image itself; the others lie in `pyramid`. No plane
// has padding.

INLINE __global const uchar* level_pixels(__global const uchar* image,
                                          __global const uchar* pyramid,
                                          __constant TiledPlane* planes, int plane) {
  return plane == 0 ? image : pyramid + (planes[plane].offset - planes[1].offset);
}

// The tile of one plane that a team takes, in a launch for that plane alone.
INLINE Tile tile_in(int index, TiledPlane plane) {
  return (Tile){index, (uint)get_group_id(0) % plane.tiles_across * TILE_COLUMNS,
                (uint)get_group_id(0) / plane.tiles_across * TILE_ROWS};
}

// Where the centre of a resized axis's pixel lies on the old axis, in 256ths of a pixel. FAST and
// ORB round differently, so each program defines it.
INLINE long source_position(__global const long* table, int i, int old_size);

// A source pixel, and the next one's weight.
INLINE int2 tap(__global const long* table, int i, int old_size) {
  const long at = source_position(table, i, old_size);
  return (int2)((int)(at >> 8), (int)at & 255);
}

// Between a pixel and its neighbours right and below, whose weights are in 256ths.
INLINE uchar bilinear(__global const uchar* upper, int width, int across, int down) {
  __global const uchar* lower = down ? upper + width : upper;
  const int right = across != 0;
  const int sum = (upper[0] * (256 - across) + upper[right] * across) * (256 - down) +
                  (lower[0] * (256 - across) + lower[right] * across) * down;
  return (sum + (1 << 15)) >> 16;
}

// Makes a plane from another, with the arithmetic of OpenCV's INTER_LINEAR_EXACT. A team a tile.
// `axes` starts with the places in it of each plane's two tables, for its columns and its rows.
KERNEL(TEAM_SIZE)
void fast_resize(__global const uchar* SLICED(image), __global uchar* SLICED(pyramid),
                 __constant TiledPlane* SLICED(planes), __global const long* restrict SLICED(axes),
                 int from, int to) {
  OWN_TABLE(planes), OWN_SLICE(axes), OWN_SLICE(image), OWN_SLICE(pyramid);
  const TiledPlane plane = planes[to];
  const int old_width = planes[from].width, old_height = planes[from].height;
  __global const uchar* restrict source = level_pixels(image, pyramid, planes, from);
  __global uchar* restrict target = (__global uchar*)level_pixels(image, pyramid, planes, to);
  __global const long* across = axes + axes[2 * to];
  __global const long* down = axes + axes[2 * to + 1];
  const Tile tile = tile_in(to, plane);
#if GPU_SHAPE
  const int2 strip = strip_of(tile);
  if (strip.x >= plane.width) return;
  const int2 column = tap(across, strip.x, old_width);
  uchar made[STRIP_ROWS];
  FOR_STRIP(i) {
    const int2 row = tap(down, min(strip.y + i, plane.height - 1), old_height);
    made[i] = bilinear(source + (row.x * old_width + column.x), old_width, column.y, row.y);
  }
  FOR_STRIP(i) {
    if (strip.y + i < plane.height) target[(strip.y + i) * plane.width + strip.x] = made[i];
  }
#else
  // Nothing is rounded before the end, so the two rows can be blended first, as vectors.
  int blended[4 * TILE_COLUMNS + 4 * SIMD_WIDTH];
  int2 columns[TILE_COLUMNS];
  const int width = min(TILE_COLUMNS, plane.width - tile.left);
  for (int x = 0; x < width; ++x) columns[x] = tap(across, tile.left + x, old_width);
  for (int y = tile.top; y < min(tile.top + TILE_ROWS, plane.height); ++y) {
    const int2 row = tap(down, y, old_height);
    const int first = columns[0].x, count = columns[width - 1].x + 2 - first;
    __global const uchar* upper = source + (row.x * old_width + first);
    __global const uchar* lower = row.y ? upper + old_width : upper;
    const int last = old_width - 1 - first;
    int i = 0;
    for (; i < count && i + SIMD_WIDTH <= last; i += SIMD_WIDTH) {
      const int8 above = load_bytes(upper + i);
      UNALIGNED(__private, int8, blended + i) =
          256 * above + (load_bytes(lower + i) - above) * row.y;
    }
    for (; i < count; ++i)
      blended[i] = upper[min(i, last)] * (256 - row.y) + lower[min(i, last)] * row.y;
    __global uchar* restrict out = target + (y * plane.width + tile.left);
    for (int x = 0; x < width; ++x) {
      const int* pair = blended + (columns[x].x - first);
      out[x] = (256 * pair[0] + (pair[1] - pair[0]) * columns[x].y + (1 << 15)) >> 16;
    }
  }
#endif
}
