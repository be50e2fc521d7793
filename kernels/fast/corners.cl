// FAST-9/16 corners (Rosten and Drummond, ECCV 2006) on the planes of a pyramid, for FAST and ORB.

#define RING_RADIUS 3
#define HARRIS_K 0.04f

// The pixels of a row that a work-item scores at once.
#if GPU_SHAPE
typedef int Pixels;
#define load_pixels(at) (*(at))
#else
typedef uchar16 Pixels;
#define PIXELS 16
DECLARE_UNALIGNED(uchar16);
#define load_pixels(at) UNALIGNED(__global const, uchar16, at)
#endif

// Of the 16 arcs of nine ring pixels, the best (by `outer`) of each one's worst (by `inner`). Two
// neighbouring arcs share eight pixels, which are built up from pairs.
#define BEST_ARC(best, ring, inner, outer)                                  \
  {                                                                         \
    Pixels two[8], four[8];                                                 \
    UNROLLED(i, 8) two[i] = inner(ring[2 * i + 1], ring[(2 * i + 2) % 16]); \
    UNROLLED(i, 8) four[i] = inner(two[i], two[(i + 1) % 8]);               \
    UNROLLED(i, 8) {                                                        \
      const Pixels ends = outer(ring[2 * i], ring[(2 * i + 9) % 16]);       \
      best = outer(best, inner(inner(four[i], four[(i + 2) % 8]), ends));   \
    }                                                                       \
  }

// The most that a whole arc differs from the centre, which `rows[RING_RADIUS]` points to. Every
// pixel takes the same steps, which suits a GPU and a CPU's vectors.
INLINE Pixels score_of(__global const uchar* const* rows) {
  const int ring_x[16] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
  const Pixels centre = load_pixels(rows[RING_RADIUS]);
  Pixels ring[16];
  UNROLLED(i, 16) ring[i] = load_pixels(rows[RING_RADIUS + ring_x[(i + 4) % 16]] + ring_x[i]);
#if GPU_SHAPE
  // An arc has a pixel of every opposite pair, and both of one, so the darkest pair says which kind
  // of arc is possible. Negating the ring is then quicker than trying both, though not on a CPU.
  int darkest = 255;
  UNROLLED(i, 8) darkest = min(darkest, max(ring[i], ring[i + 8]));
  const int sign = (darkest - centre) >> 31 | 1;
  UNROLLED(i, 16) ring[i] *= sign;
  int best = centre * sign;
  BEST_ARC(best, ring, min, max);
  return best - centre * sign;
#else
  Pixels brightest = centre, darkest = centre;
  BEST_ARC(brightest, ring, SMALLER_INT, LARGER_INT);
  BEST_ARC(darkest, ring, LARGER_INT, SMALLER_INT);
  return LARGER_INT(brightest - centre, centre - darkest);
#endif
}

// Scores each pixel that has a whole ring. A team a tile.
KERNEL(TEAM_SIZE)
void fast_score(__global const uchar* restrict SLICED(image),
                __global const uchar* restrict SLICED(pyramid),
                __constant TiledPlane* SLICED(planes), __global uchar* restrict SLICED(scores)) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(pyramid), OWN_SLICE(scores);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  __global const uchar* pixels = level_pixels(image, pyramid, planes, tile.plane);
  scores += plane.offset;
#if GPU_SHAPE
  const int2 strip = strip_of(tile);
  if (strip.x < RING_RADIUS || strip.x >= plane.width - RING_RADIUS) return;
  __global const uchar* rows[STRIP_ROWS + 2 * RING_RADIUS];
  UNROLLED(i, STRIP_ROWS + 2 * RING_RADIUS) {
    const int y = clamp(strip.y + i - RING_RADIUS, 0, plane.height - 1);
    rows[i] = pixels + (uint)(y * plane.width + strip.x);
  }
  FOR_STRIP(i) {
    const int y = strip.y + i, score = score_of(rows + i);
    if (y >= RING_RADIUS && y < plane.height - RING_RADIUS)
      scores[y * plane.width + strip.x] = score;
  }
#else
  FOR_TILE(x, y, tile, plane, RING_RADIUS, PIXELS) {
    __global const uchar *at = pixels + (y * plane.width + x), *rows[2 * RING_RADIUS + 1];
    UNROLLED(i, 2 * RING_RADIUS + 1) rows[i] = at + (i - RING_RADIUS) * plane.width;
    const Pixels score = score_of(rows);
    STORE_VECTOR_IN_TILE(uchar, 16, score, scores + y * plane.width, x);
  }
#endif
}

// Whether a pixel scores more than the threshold and its eight neighbours.
INLINE bool is_corner(__global const uchar* at, TiledPlane plane, int x, int y, int threshold) {
  if (*at <= threshold) return false;
  int highest = 0;
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    const int dx = i % 3 - 1, dy = i / 3 - 1;
    const bool scored = min(x + dx, y + dy) >= RING_RADIUS && x + dx < plane.width - RING_RADIUS &&
                        y + dy < plane.height - RING_RADIUS;
    if (i != 4 && scored) highest = max(highest, (int)at[dy * plane.width + dx]);
  }
  return *at > highest;
}

// FOR_CORNERS visits the tile's corners that are at least `margin` from the plane's edges.
#if GPU_SHAPE
// A bit for each pixel of the strip that passes the threshold, which few do.
INLINE uint candidates_in(__global const uchar* scores, TiledPlane plane, int2 strip, int margin,
                          int threshold) {
  if (strip.x < margin || strip.x >= plane.width - margin) return 0;
  uint bits = 0;
  FOR_STRIP(i) {
    const int y = strip.y + i;
    const bool inside = y >= margin && y < plane.height - margin;
    const int score = inside ? scores[plane.offset + (y * plane.width + strip.x)] : 0;
    bits |= (score > threshold) << i;
  }
  return bits;
}

#define FOR_CORNERS(column, row, scores, tile, plane, margin, threshold)                    \
  for (int column = strip_of(tile).x, row,                                                  \
           bits = candidates_in(scores, plane, strip_of(tile), margin, threshold);          \
       bits != 0 && (row = strip_of(tile).y + lowest_bit(bits), true); bits &= bits - 1)    \
    if (is_corner(scores + plane.offset + (row * plane.width + column), plane, column, row, \
                  threshold))
#else
// A bit for each corner among the PIXELS from (x, y), as far as the column `end`.
INLINE uint corners_from(__global const uchar* scores, TiledPlane plane, int x, int y, int end,
                         int threshold) {
  __global const uchar* at = scores + plane.offset + (y * plane.width + x);
  if (min(x, y) > RING_RADIUS && x + PIXELS < plane.width - RING_RADIUS &&
      y + 1 < plane.height - RING_RADIUS) {
    Pixels highest = (uchar)threshold;
    const ulong2 passing = as_ulong2(load_pixels(at) > highest);
    if ((passing.x | passing.y) == 0) return 0;
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      const Pixels other = load_pixels(at + ((i / 3 - 1) * plane.width + i % 3 - 1));
      if (i != 4) highest = LARGER_INT(highest, other);
    }
    // The product gathers one bit of each byte in the top byte.
    const ulong2 bytes = as_ulong2(load_pixels(at) > highest) & 0x8040201008040201UL;
    const ulong2 bits = bytes * 0x0101010101010101UL >> 56;
    return (bits.x | bits.y << 8) & ((1u << min(end - x, PIXELS)) - 1);
  }
  uint bits = 0;
  for (int i = 0; i < PIXELS && x + i < end; ++i)
    bits |= is_corner(at + i, plane, x + i, y, threshold) << i;
  return bits;
}

#define FOR_CORNERS(x, y, scores, tile, plane, margin, threshold)                                 \
  FOR_TILE(x##0, y, tile, plane, margin, PIXELS)                                                  \
  for (int x,                                                                                     \
       bits = corners_from(scores, plane, x##0, y,                                                \
                           min((tile).left + TILE_COLUMNS, (plane).width - (margin)), threshold); \
       bits != 0 && (x = x##0 + lowest_bit(bits), true); bits &= bits - 1)
#endif

// The sums of dx^2, dy^2 and dx dy for Harris's measure, from 3x3 Sobel gradients over 7x7 pixels.
// They may reach one pixel beyond the plane, which is read `inset` pixels in from its edge. Each
// row is a vector, whose last element is spare.
INLINE int3 gradient_sums(__global const uchar* pixels, TiledPlane plane, int x, int y, int inset) {
#define INSIDE(i, size) ((i) < 0 ? inset : (i) < (size) ? (i) : (size) - 1 - inset)
  int8 xx = 0, yy = 0, xy = 0;
  int8 slope[3] = {0}, level[3] = {0};
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    __global const uchar* row = pixels + INSIDE(y + i - 4, plane.height) * plane.width;
    const int8 middle = (int8)(row[x - 3], row[x - 2], row[x - 1], row[x], row[x + 1], row[x + 2],
                               row[x + 3], row[INSIDE(x + 4, plane.width)]);
    const int8 left = (int8)(row[INSIDE(x - 4, plane.width)], middle.s012, middle.s3456),
               right = middle.s12345677;
    slope[i % 3] = right - left;
    level[i % 3] = left + 2 * middle + right;
    if (i < 2) continue;
    const int8 dx = slope[(i + 1) % 3] + 2 * slope[(i + 2) % 3] + slope[i % 3];
    const int8 dy = level[i % 3] - level[(i + 1) % 3];
    xx += dx * dx, yy += dy * dy, xy += dx * dy;
  }
#define SUM_SEVEN(v) (v.s0 + v.s1 + v.s2 + v.s3 + v.s4 + v.s5 + v.s6)
  return (int3)(SUM_SEVEN(xx), SUM_SEVEN(yy), SUM_SEVEN(xy));
}
