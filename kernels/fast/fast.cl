// FAST as a detector of its own, with its corners ranked by Harris's measure.

// The table is just the ratio of the sides, so a new size of image costs the host nothing.
INLINE long source_position(__global const long* ratio, int i, int old_size) {
  return min(((2L * i + 1) * *ratio - (1L << 32) + (1 << 24)) >> 25, 256L * (old_size - 1));
}

// A team a tile. A candidate is x, y and level.
KERNEL(TEAM_SIZE)
void fast_find_maxima(__global const uchar* restrict SLICED(scores),
                      __constant TiledPlane* SLICED(planes), int threshold,
                      __global ListCounts* SLICED(counts), uint capacity,
                      __global int4* restrict SLICED(candidates)) {
  OWN_TABLE(planes), OWN_SLICE(scores), OWN_SLICE(counts), OWN_SLICE(candidates);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  FOR_CORNERS(x, y, scores, tile, plane, RING_RADIUS, threshold) {
    const uint index = atomic_inc(&counts->candidates);
    if (index < capacity) candidates[index] = (int4)(x, y, tile.plane, 0);
  }
}

// With the border replicated, and scaled as ORB's is.
INLINE float harris_response(__global const uchar* pixels, TiledPlane plane, int x, int y) {
  const int3 sums = gradient_sums(pixels, plane, x, y, 0);
  const float scale = 1.0f / ((4 * 7 * 255) * (4 * 7 * 255));
  const float a = (float)sums.x * scale, b = (float)sums.y * scale, c = (float)sums.z * scale;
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
