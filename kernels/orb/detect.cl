// ORB's keypoints (Rublee et al., ICCV 2011, section 3). Each level has a share of
// max_features. Twice that many of its corners are chosen by their FAST score, with all that tie,
// and Harris's measure ranks those. Floats are rounded as OpenCV's are, step by step.

#pragma OPENCL FP_CONTRACT OFF

INLINE long source_position(__global const long* positions, int i, int old_size) {
  return positions[i];
}

INLINE int plane_of(int level, int first_level) {
  return level == first_level ? 0 : level + (level < first_level);
}

INLINE int level_of(int plane, int first_level) {
  return plane == 0 ? first_level : plane - (plane <= first_level);
}

// A level's pixel in the image. OpenCV scales it without allowing for where pixel centres lie.
INLINE float2 in_image(int x, int y, int level, __constant TiledPlane* planes,
                       __constant OrbSettings* settings) {
  if (settings->opencv_conventions) return (float2)(x, y) * settings->scales[level];
  const TiledPlane plane = planes[plane_of(level, settings->first_level)];
  if (level == settings->first_level) return (float2)(x, y);
  return (float2)(rescale(x, (float)planes->width / plane.width),
                  rescale(y, (float)planes->height / plane.height));
}

INLINE int2 in_level(ListedKeypoint k, __constant TiledPlane* planes,
                     __constant OrbSettings* settings) {
  const TiledPlane plane = planes[plane_of(k.octave, settings->first_level)];
  const float2 at = settings->opencv_conventions || k.octave == settings->first_level
                        ? (float2)(k.x, k.y) * settings->inverse_scales[k.octave]
                        : (float2)(rescale(k.x, (float)plane.width / planes->width),
                                   rescale(k.y, (float)plane.height / planes->height));
  return (int2)(round_to_int(at.x), round_to_int(at.y));
}

INLINE bool is_wanted(int x, int y, int level, __constant TiledPlane* planes,
                      __constant OrbSettings* settings, __global const uchar* mask, Frame frame) {
  if (!mask) return true;
  const float2 at = in_image(x, y, level, planes, settings);
  return mask_at(mask, frame, rescale(at.x, frame.scale_x), rescale(at.y, frame.scale_y));
}

// Counts the corners by level and score. A team a tile.
KERNEL(TEAM_SIZE)
void orb_tally(__global const uchar* restrict SLICED(scores), __constant TiledPlane* SLICED(planes),
               __constant OrbSettings* settings, __constant ImageRow* SLICED(own),
               __global const uchar* SLICED(mask), int threshold,
               __global OrbTally* restrict SLICED(tally)) {
  OWN_TABLE(planes), OWN_TABLE(own), OWN_SLICE(scores), OWN_SLICE(mask), OWN_SLICE(tally);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  const int level = level_of(tile.plane, settings->first_level);
  if (level >= settings->levels) return;
  __global uint* corners = tally->corners[level][get_group_id(0) % kOrbTallyCopies];
  FOR_CORNERS(x, y, scores, tile, plane, settings->margin, threshold) {
    if (is_wanted(x, y, level, planes, settings, mask, own->frame))
      atomic_inc(corners + scores[plane.offset + (y * plane.width + x)]);
  }
}

// A team a level.
KERNEL(TEAM_SIZE)
void orb_find_thresholds(__constant OrbSettings* settings, __global OrbTally* SLICED(tally)) {
  OWN_SLICE(tally);
  TEAM_MEMORY uint corners[kOrbScores];
  const int level = get_group_id(0);
  FOR_TEAM(score, kOrbScores, TEAM_SIZE) {
    uint sum = 0;
#pragma unroll
    for (int copy = 0; copy < kOrbTallyCopies; ++copy) sum += tally->corners[level][copy][score];
    corners[score] = sum;
  }
  TEAM_BARRIER();
  if (TEAM_RANK != 0) return;
  const ulong wanted = (ulong)settings->shares[level] << settings->harris;
  uint kept = 0, all = 0, threshold = kOrbScores - 1;
#pragma unroll 16
  for (int score = kOrbScores - 1; score > 0; --score) {
    all += corners[score];
    if (kept < wanted) kept = all, threshold = score - 1;
  }
  tally->thresholds[level] = threshold;
  atomic_add(&tally->passed_over, all - kept);
  if (all < settings->shares[level]) atomic_inc(&tally->short_levels);
}

// Finds the corners again, above their level's threshold if there is a tally. A team a tile. A
// candidate is x, y, level and score.
KERNEL(TEAM_SIZE)
void orb_find_corners(__global const uchar* restrict SLICED(scores),
                      __constant TiledPlane* SLICED(planes), __constant OrbSettings* settings,
                      __constant ImageRow* SLICED(own), __global const uchar* SLICED(mask),
                      int threshold, __global const OrbTally* restrict SLICED(tally),
                      __global ListCounts* SLICED(counts), uint capacity,
                      __global int4* restrict SLICED(candidates)) {
  OWN_TABLE(planes), OWN_TABLE(own), OWN_SLICE(scores), OWN_SLICE(mask), OWN_SLICE(tally);
  OWN_SLICE(counts), OWN_SLICE(candidates);
  const Tile tile = find_tile(planes);
  const TiledPlane plane = planes[tile.plane];
  const int level = level_of(tile.plane, settings->first_level);
  // If the other levels are to make up for a short one, they need all of their corners.
  const bool limited = tally && (settings->opencv_conventions || tally->short_levels == 0);
  if (limited && get_global_id(0) == 0) counts->passed_over = tally->passed_over;
  if (level >= settings->levels) return;
  if (limited) threshold = max(threshold, (int)tally->thresholds[level]);
  FOR_CORNERS(x, y, scores, tile, plane, settings->margin, threshold) {
    if (!is_wanted(x, y, level, planes, settings, mask, own->frame)) continue;
    const uint index = atomic_inc(&counts->candidates);
    if (index >= capacity) continue;
    candidates[index] = (int4)(x, y, level, scores[plane.offset + (y * plane.width + x)]);
  }
}

INLINE float harris_measure(int3 sums) {
  const float a = sums.x, b = sums.y, c = sums.z, scale = 1.0f / (4 * 7 * 255);
  return (a * b - c * c - HARRIS_K * (a + b) * (a + b)) * (scale * scale * scale * scale);
}

// Lists the candidates, a work-item each.
KERNEL(GROUP_SIZE)
void orb_rank(__global const uchar* restrict SLICED(image),
              __global const uchar* restrict SLICED(pyramid), __constant TiledPlane* SLICED(planes),
              __constant OrbSettings* settings, __global const int4* restrict SLICED(candidates),
              SLICED_LIST_PARAMETERS) {
  OWN_TABLE(planes), OWN_SLICE(image), OWN_SLICE(pyramid), OWN_SLICE(candidates), OWN_LIST();
  FOR_CANDIDATES(i) {
    const int4 corner = candidates[i];
    const int level = corner.z, plane = plane_of(level, settings->first_level);
    const float2 at = in_image(corner.x, corner.y, level, planes, settings);
    ListedKeypoint k = {.x = at.x,
                        .y = at.y,
                        .size = settings->patch_size * settings->scales[level],
                        .angle_deg = -1,
                        .response = corner.w - 1,
                        .octave = level,
                        .class_id = -1};
    if (settings->harris) {
      k.response = harris_measure(gradient_sums(level_pixels(image, pyramid, planes, plane),
                                                planes[plane], corner.x, corner.y, 1));
    }
    add_keypoint(LIST_ARGUMENTS, k);
  }
}

// Gives each supplied keypoint a level if it has none, and leaves out those in the image's border
// or on a level that the image is too small for.
KERNEL(GROUP_SIZE)
void orb_screen(__constant TiledPlane* planes, int plane_count, __constant OrbSettings* settings,
                LIST_PARAMETERS) {
  FOR_GRID(i, counts->keypoints) {
    __global ListedKeypoint* k = keypoints + i;
    if (k->size == 0) continue;
    if (settings->by_size || k->octave < 0 || k->octave >= settings->levels) {
      const float levels_up = log2(k->size / settings->patch_size) / settings->log2_scale_factor;
      const int last = min(settings->levels, max(plane_count, settings->first_level + 1)) - 1;
      k->octave = round_to_int(fmin(fmax(settings->first_level + levels_up, 0.0f), (float)last));
    }
    const int edge = settings->edge_threshold, x = round_to_int(k->x), y = round_to_int(k->y);
    if (min(x, y) < edge || x >= planes->width - edge || y >= planes->height - edge ||
        plane_of(k->octave, settings->first_level) >= plane_count) {
      k->size = 0;
    }
  }
}
