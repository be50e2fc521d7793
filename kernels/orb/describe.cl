// ORB's angles and descriptors (Rublee et al., ICCV 2011, sections 3.2 and 4). A point's pixel is
// chosen by rounding, so every float on the way to it is rounded as OpenCV's is.

#define BLUR_RADIUS 3

// A Gaussian of sigma 2 over seven values, in the order of OpenCV's two passes.
#pragma OPENCL FP_CONTRACT ON
#define TAP_0 0.21610594f
#define TAP_1 0.19071282f
#define TAP_2 0.13107488f
#define TAP_3 0.07015932f
#define BLUR_ACROSS(sum, at)                                                       \
  sum = TAP_3 * at(-3), sum = TAP_2 * at(-2) + sum, sum = TAP_1 * at(-1) + sum,    \
  sum = TAP_0 * at(0) + sum, sum = TAP_1 * at(1) + sum, sum = TAP_2 * at(2) + sum, \
  sum = TAP_3 * at(3) + sum
#define BLUR_DOWN(sum, rows)                                      \
  sum = TAP_0 * rows[3], sum = TAP_1 * (rows[2] + rows[4]) + sum, \
  sum = TAP_2 * (rows[1] + rows[5]) + sum, sum = TAP_3 * (rows[0] + rows[6]) + sum

// Blurs all but the border of every plane. Work-items walk down the columns of a tile, and keep the
// last seven rows' sums.
KERNEL(GROUP_SIZE)
void orb_blur(__global const uchar* restrict SLICED(image),
              __global const uchar* restrict SLICED(pyramid), __constant TiledPlane* SLICED(planes),
              __global uchar* restrict SLICED(blurred)) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(pyramid), OWN_SLICE(blurred);
  const uint tile_items = GPU_SHAPE ? TILE_COLUMNS : 1, item = get_global_id(0);
  const Tile tile = tile_of(item / tile_items, planes);
  const TiledPlane plane = planes[tile.plane];
  const int top = max(tile.top, BLUR_RADIUS);
  const int bottom = min(tile.top + TILE_ROWS, plane.height - BLUR_RADIUS);
  if (top >= bottom) return;
  __global const uchar* pixels = level_pixels(image, pyramid, planes, tile.plane);
  const int x_end = min(tile.left + TILE_COLUMNS, plane.width - BLUR_RADIUS);
  for (int x = max(tile.left, BLUR_RADIUS) + item % tile_items; x < x_end;
       x += tile_items * OWN_ELEMENTS) {
    floatn rows[7] = {0}, sum;
    for (int y = top - BLUR_RADIUS; y < bottom + BLUR_RADIUS; ++y) {
#pragma unroll
      for (int i = 0; i < 6; ++i) rows[i] = rows[i + 1];
#define PIXELS_AT(dx) to_floats(load_bytes(pixels + (y * plane.width + x + (dx))))
      BLUR_ACROSS(rows[6], PIXELS_AT);
      if (y < top + BLUR_RADIUS) continue;
      BLUR_DOWN(sum, rows);
      STORE_IN_TILE(uchar, to_bytes(as_intn(sum + ROUNDER) & 255),
                    blurred + plane.offset + (y - BLUR_RADIUS) * plane.width, x);
    }
  }
}

typedef struct {
  __global const uchar* pixels;
  __global const uchar* blurred;
  int width;
  int height;
} Level;

INLINE int reflect(int i, int size) {
  if ((uint)i < size) return i;
  const int period = max(2 * size - 2, 1), folded = abs(i) % period;
  return folded < size ? folded : period - folded;
}

INLINE int reflected_pixel(Level level, int x, int y) {
  return level.pixels[reflect(y, level.height) * level.width + reflect(x, level.width)];
}

// Anywhere. As in OpenCV, what lies outside the level is reflected but not blurred.
INLINE int blurred_pixel(Level level, int x, int y) {
  if ((uint)x >= level.width || (uint)y >= level.height) return reflected_pixel(level, x, y);
  if (min(x, y) >= BLUR_RADIUS && x < level.width - BLUR_RADIUS && y < level.height - BLUR_RADIUS)
    return level.blurred[y * level.width + x];
  float rows[7], sum;
#pragma unroll 1
  for (int i = 0; i < 7; ++i) {
#define REFLECTED_AT(dx) (float)reflected_pixel(level, x + (dx), y + i - BLUR_RADIUS)
    BLUR_ACROSS(rows[i], REFLECTED_AT);
  }
  BLUR_DOWN(sum, rows);
  return as_int(sum + ROUNDER) & 255;
}

#pragma OPENCL FP_CONTRACT OFF

// OpenCV's fastAtan2. A device's quotient may be a few bits off, so it is corrected.
INLINE float angle_of(float y, float x) {
  const float ax = fabs(x), ay = fabs(y), larger = fmax(ax, ay) + 0x1p-52f, smaller = fmin(ax, ay);
  const float rough = smaller / larger;
  const float t = fma(fma(-rough, larger, smaller), 1 / larger, rough), t2 = t * t;
  float angle = (((-2.5397246f * t2 + 8.9140005f) * t2 - 18.667446f) * t2 + 57.283627f) * t;
  if (ax < ay) angle = 90 - angle;
  if (x < 0) angle = 180 - angle;
  return y < 0 ? 360 - angle : angle;
}

// The cosine and sine of 0 to 360 degrees, correctly rounded, which a device's need not be. They
// are Taylor series in fixed point, where 1 is 2^60.
INLINE float2 direction_of(float angle_deg) {
  const long one = 1L << 60, quarter_turn = 0x1921FB54442D1847L;
  const float angle = angle_deg * 0.017453292f;
  const int quarters = round_to_int(angle * M_2_PI_F);
  const long x = (long)(angle * 0x1p60f) - quarters * quarter_turn;
  const long square = mul_hi(4 * x, 4 * x);
  long cosine = one, sine = one;
#pragma unroll
  for (int n = 14; n > 0; n -= 2) {
    cosine = one - mul_hi(4 * square, cosine * 4) / (n * (n - 1));
    sine = one - mul_hi(4 * square, sine * 4) / (n * (n + 1));
  }
  const float2 near = (float2)((float)cosine, (float)mul_hi(4 * x, 4 * sine)) * 0x1p-60f;
  const float2 turned = quarters % 2 ? (float2)(-near.y, near.x) : near;
  return quarters & 2 ? -turned : turned;
}

// Which of `count` points is the brightest, with OpenCV's choice among equals.
INLINE int brightest(TEAM_MEMORY const uchar* points, int count) {
  const int first = points[1] > points[0];
  if (count == 2) return first;
  if (count == 3) return points[2] > points[1] ? 2 * (points[2] > points[0]) : first;
  const int second = 2 + (points[3] > points[2]);
  return points[first] > points[second] ? first : second;
}

// A team a keypoint. The angle points to the centroid of a disc's intensities, whose sums are
// integers, so their order does not matter.
KERNEL(ORIENT_TEAM)
void orb_describe(__global const uchar* restrict image, __global const uchar* restrict pyramid,
                  __global const uchar* restrict blurred, __constant TiledPlane* planes,
                  __constant OrbSettings* settings, __global const OrbPattern* restrict pattern,
                  __global ListedKeypoint* keypoints, __global const ulong* restrict keys,
                  __global uchar* restrict descriptors) {
  TEAM_MEMORY int moments[2];
  TEAM_MEMORY uchar points[kOrbPoints];
  const size_t row = get_group_id(0);
  __global ListedKeypoint* listed = keypoints + index_of(keys[row]);
  const ListedKeypoint k = *listed;
  const int plane = plane_of(k.octave, settings->first_level);
  const Level level = {level_pixels(image, pyramid, planes, plane), blurred + planes[plane].offset,
                       planes[plane].width, planes[plane].height};
  const int2 at = in_level(k, planes, settings);
  const int room = min(min(at.x, at.y), min(level.width - at.x, level.height - at.y) - 1);

  if (TEAM_RANK == 0) moments[0] = moments[1] = 0;
  TEAM_BARRIER();
  const int radius = settings->patch_size / 2;
  int across = 0, down = 0;
  FOR_TEAM(i, k.angle_deg < 0 ? 2 * radius + 1 : 0, ORIENT_TEAM) {
    const int dy = i - radius, half_width = pattern->half_widths[abs(dy)];
    int sum = 0;
    if (room >= radius) {
      __global const uchar* centre = level.pixels + ((at.y + dy) * level.width + at.x);
      for (int dx = -half_width; dx <= half_width; ++dx)
        sum += centre[dx], across += dx * centre[dx];
    } else {
      for (int dx = -half_width; dx <= half_width; ++dx) {
        const int pixel = reflected_pixel(level, at.x + dx, at.y + dy);
        sum += pixel, across += dx * pixel;
      }
    }
    down += dy * sum;
  }
  team_add(moments, across);
  team_add(moments + 1, down);
#if GPU_SHAPE
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // All have read the keypoint by now.
#endif
  const float angle_deg = k.angle_deg < 0 ? angle_of(moments[1], moments[0]) : k.angle_deg;
  if (TEAM_RANK == 0) listed->angle_deg = angle_deg;

  const float2 direction = direction_of(angle_deg > 360 ? fmod(angle_deg, 360.0f) : angle_deg);
  const int count = settings->detect_only ? 0 : kOrbPoints;
#define TURNED(i)                                                                       \
  (int2)(as_int(pattern->x[i] * direction.x - pattern->y[i] * direction.y + ROUNDER),   \
         as_int(pattern->x[i] * direction.y + pattern->y[i] * direction.x + ROUNDER)) - \
      as_int(ROUNDER) + at
  if (room >= pattern->reach + BLUR_RADIUS) {
    FOR_TEAM(i, count, ORIENT_TEAM) {
      const int2 point = TURNED(i);
      points[i] = level.blurred[point.y * level.width + point.x];
    }
  } else {
    FOR_TEAM(i, count, ORIENT_TEAM) {
      const int2 point = TURNED(i);
      points[i] = blurred_pixel(level, point.x, point.y);
    }
  }
  TEAM_BARRIER();
  const int compared = settings->wta_k, bits = compared == 2 ? 1 : 2;
  FOR_TEAM(byte, settings->detect_only ? 0 : kOrbDescriptorBytes, ORIENT_TEAM) {
    int cells = 0;
    for (int cell = 0; cell < 8 / bits; ++cell)
      cells |= brightest(points + (byte * 8 / bits + cell) * compared, compared) << cell * bits;
    descriptors[row * kOrbDescriptorBytes + byte] = cells;
  }
}
