// FAST-9/16 corners (Rosten and Drummond, ECCV 2006) on a pyramid, ranked by Harris's measure as
// ORB ranks them. Level 0 is the image itself; the others lie in `pyramid`. No level has padding.

#define RING_RADIUS 3
#define HARRIS_K 0.04f

INLINE __global const uchar* level_pixels(__global const uchar* image,
                                          __global const uchar* pyramid,
                                          __constant TiledPlane* planes, int level) {
  return level == 0 ? image : pyramid + (planes[level].offset - planes[1].offset);
}

// Where pixel `i` of a smaller axis lies on the larger one, in 256ths of a pixel. `scale` has 32
// fractional bits.
INLINE long source_position(int i, long scale, int old_size) {
  return min(((2 * i + 1) * scale - (1L << 32) + (1 << 24)) >> 25, 256L * (old_size - 1));
}

// Makes `level` from the one before it, bilinearly. A team a tile of that level.
KERNEL(TEAM_SIZE)
void fast_shrink(__global const uchar* SLICED(image), __global uchar* SLICED(pyramid),
                 __constant TiledPlane* SLICED(planes), __constant long2* SLICED(ratios),
                 int level) {
  OWN_TABLE(planes), OWN_TABLE(ratios), OWN_SLICE(image), OWN_SLICE(pyramid);
  const TiledPlane old = planes[level - 1], plane = planes[level];
  __global const uchar* restrict source = level_pixels(image, pyramid, planes, level - 1);
  __global uchar* restrict target = (__global uchar*)level_pixels(image, pyramid, planes, level);
  const Tile tile = {level, (uint)get_group_id(0) % plane.tiles_across * TILE_COLUMNS,
                     (uint)get_group_id(0) / plane.tiles_across * TILE_ROWS};
  FOR_TILE(x, y, tile, plane, 0, 1) {
    const long at_x = source_position(x, ratios[level].s0, old.width),
               at_y = source_position(y, ratios[level].s1, old.height);
    const int across = at_x & 255, down = at_y & 255;
    __global const uchar* upper = source + ((at_y >> 8) * old.width + (at_x >> 8));
    __global const uchar* lower = down ? upper + old.width : upper;
    const int right = across != 0;
    const int sum = (upper[0] * (256 - across) + upper[right] * across) * (256 - down) +
                    (lower[0] * (256 - across) + lower[right] * across) * down;
    target[y * plane.width + x] = (sum + (1 << 15)) >> 16;
  }
}

// Of the 16 arcs of nine ring pixels, the best (by `outer`) of each one's worst (by `inner`). Two
// neighbouring arcs share eight pixels, which are built up from pairs.
#define BEST_ARC(best, ring, inner, outer)                                                   \
  {                                                                                          \
    intn two[8], four[8];                                                                    \
    _Pragma("unroll") for (int i = 0; i < 8; ++i) two[i] =                                   \
        inner(ring[2 * i + 1], ring[(2 * i + 2) % 16]);                                      \
    _Pragma("unroll") for (int i = 0; i < 8; ++i) four[i] = inner(two[i], two[(i + 1) % 8]); \
    _Pragma("unroll") for (int i = 0; i < 8; ++i) {                                          \
      const intn ends = outer(ring[2 * i], ring[(2 * i + 9) % 16]);                          \
      best = outer(best, inner(inner(four[i], four[(i + 2) % 8]), ends));                    \
    }                                                                                        \
  }

// Scores each pixel by the most that a whole arc differs from it. A team a tile. Every pixel takes
// the same steps, which suits a GPU and a CPU's vectors.
KERNEL(TEAM_SIZE)
void fast_score(__global const uchar* restrict SLICED(image),
                __global const uchar* restrict SLICED(pyramid),
                __constant TiledPlane* SLICED(planes), __global uchar* restrict SLICED(scores)) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(pyramid), OWN_SLICE(scores);
  const int ring_x[16] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  __global const uchar* pixels = level_pixels(image, pyramid, planes, tile.plane);
  FOR_TILE(x, y, tile, plane, RING_RADIUS, LANES) {
    __global const uchar* at = pixels + (y * plane.width + x);
    intn ring[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      ring[i] = load_bytes(at + (ring_x[(i + 4) % 16] * plane.width + ring_x[i]));
    }
    intn brightest = 0, darkest = 255;
    BEST_ARC(brightest, ring, SMALLER_INT, LARGER_INT);
    BEST_ARC(darkest, ring, LARGER_INT, SMALLER_INT);
    const intn centre = load_bytes(at);
    const intn score = LARGER_INT(brightest - centre, centre - darkest);
    STORE_IN_TILE(uchar, to_bytes(LARGER_INT(score, (intn)0)),
                  scores + plane.offset + y * plane.width, x);
  }
}

// Keeps the pixels that score more than the threshold and their eight neighbours. A candidate is x,
// y and level.
KERNEL(TEAM_SIZE)
void fast_find_maxima(__global const uchar* restrict SLICED(scores),
                      __constant TiledPlane* SLICED(planes), int threshold,
                      __global ListCounts* SLICED(counts), uint capacity,
                      __global int4* restrict SLICED(candidates)) {
  OWN_TABLE(planes), OWN_SLICE(scores), OWN_SLICE(counts), OWN_SLICE(candidates);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  FOR_TILE(x, y, tile, plane, RING_RADIUS, 1) {
    __global const uchar* at = scores + plane.offset + (y * plane.width + x);
    if (*at <= threshold) continue;
    int highest = 0;
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      const int dx = i % 3 - 1, dy = i / 3 - 1;
      const bool scored = min(x + dx, y + dy) >= RING_RADIUS &&
                          x + dx < plane.width - RING_RADIUS && y + dy < plane.height - RING_RADIUS;
      if (i != 4 && scored) highest = max(highest, (int)at[dy * plane.width + dx]);
    }
    if (*at <= highest) continue;
    const uint index = atomic_inc(&counts->candidates);
    if (index < capacity) candidates[index] = (int4)(x, y, tile.plane, 0);
  }
}

// Harris's measure from 3x3 Sobel gradients over 7x7 pixels, with the border replicated, and scaled
// as ORB's is. Each row is a vector, whose last lane is spare.
INLINE float harris_response(__global const uchar* pixels, TiledPlane plane, int x, int y) {
  int8 xx = 0, yy = 0, xy = 0;
  int8 slope[3] = {0}, level[3] = {0};
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    __global const uchar* row = pixels + clamp(y + i - 4, 0, plane.height - 1) * plane.width;
    const int8 middle = convert_int8((uchar8)(vload4(0, row + x - 3), row[x + 1], row[x + 2],
                                              row[x + 3], row[min(x + 4, plane.width - 1)]));
    const int8 left = (int8)(row[max(x - 4, 0)], middle.s012, middle.s3456),
               right = middle.s12345677;
    slope[i % 3] = right - left;
    level[i % 3] = left + 2 * middle + right;
    if (i < 2) continue;
    const int8 dx = slope[(i + 1) % 3] + 2 * slope[(i + 2) % 3] + slope[i % 3];
    const int8 dy = level[i % 3] - level[(i + 1) % 3];
    xx += dx * dx, yy += dy * dy, xy += dx * dy;
  }
#define SUM_SEVEN(v) (float)(v.s0 + v.s1 + v.s2 + v.s3 + v.s4 + v.s5 + v.s6)
  const float scale = 1.0f / ((4 * 7 * 255) * (4 * 7 * 255));
  const float a = SUM_SEVEN(xx) * scale, b = SUM_SEVEN(yy) * scale, c = SUM_SEVEN(xy) * scale;
  return a * b - c * c - HARRIS_K * (a + b) * (a + b);
}

// Lists the corners, a work-item each. `sizes` is the keypoint size of each level.
KERNEL(GROUP_SIZE)
void fast_rank(__global const uchar* restrict SLICED(image),
               __global const uchar* restrict SLICED(pyramid),
               __constant TiledPlane* SLICED(planes), __constant float* sizes,
               __global const int4* restrict SLICED(candidates), SLICED_LIST_PARAMETERS) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(pyramid), OWN_SLICE(candidates), OWN_LIST();
  FOR_CANDIDATES(i) {
    const int4 corner = candidates[i];
    const int level = corner.z;
    const TiledPlane plane = planes[level];
    const ListedKeypoint k = {
        .x = level == 0 ? corner.x : rescale(corner.x, (float)planes->width / plane.width),
        .y = level == 0 ? corner.y : rescale(corner.y, (float)planes->height / plane.height),
        .size = sizes[level],
        .response =
            harris_response(level_pixels(image, pyramid, planes, level), plane, corner.x, corner.y),
        .octave = level,
        .class_id = -1,
    };
    add_keypoint(LIST_ARGUMENTS, k);
  }
}
