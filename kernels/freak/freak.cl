// FREAK (Alahi, Ortiz and Vandergheynst, CVPR 2012): compares the mean intensities of 43 boxes in a
// pattern like the retina's. Offsets come from a table that the host computes in double, since a
// last-bit difference can move a box by a pixel.

INLINE int scale_index(float size, FreakSettings settings) {
  const float ratio = (settings.normalize_scale ? size : kFreakFixedSize) / kFreakSmallestSize;
  return clamp(settings.scales_per_octave * log2(ratio) + 0.5f, 0.0f, kFreakScales - 1.0f);
}

// Leaves out keypoints whose pattern does not fit in the image.
KERNEL(GROUP_SIZE)
void freak_screen(__constant ImageRow* SLICED(own), __global const FreakPattern* restrict pattern,
                  FreakSettings settings, SLICED_LIST_PARAMETERS) {
  OWN_TABLE(own), OWN_LIST();
  FOR_GRID(i, min(counts->keypoints, capacity)) {
    const ListedKeypoint k = keypoints[i];
    if (k.size == 0) continue;
    const int reach = pattern->reaches[scale_index(k.size, settings)];
    if (!(k.x > reach && k.y > reach && k.x < own->width - reach && k.y < own->height - reach))
      keypoints[i].size = 0;
  }
}

// The mean of a box, rounded half up; or if the box is narrower than a pixel, a bilinear sample.
INLINE uchar intensity_at(Integral integral, float x, float y, float half_width) {
  if (half_width < 0.5f) {
    const int column = x, row = y;
#define PIXEL(dx, dy) \
  (float)small_box_sum(integral, column + dx, row + dy, column + dx + 1, row + dy + 1)
    return mix(mix(PIXEL(0, 0), PIXEL(1, 0), x - column), mix(PIXEL(0, 1), PIXEL(1, 1), x - column),
               y - row) +
           0.5f;
  }
  const int left = round_to_int(x - half_width), right = round_to_int(x + half_width + 1);
  const int top = round_to_int(y - half_width), bottom = round_to_int(y + half_width + 1);
  const uint area = (right - left) * (bottom - top);
  if (area > MAX_BOX_PIXELS / 2)
    return (box_sum(integral, left, top, right, bottom) + area / 2) / area;
  return (small_box_sum(integral, left, top, right, bottom) + area / 2) / area;
}

INLINE void sample_pattern(Integral integral, float2 centre, __global const FreakOffset* offsets,
                           __global const float* half_widths, bool left_out,
                           TEAM_MEMORY int* intensities) {
  FOR_TEAM(i, kFreakPoints, ORIENT_TEAM) {
    intensities[i] = left_out ? 0
                              : intensity_at(integral, centre.x + offsets[i].x,
                                             centre.y + offsets[i].y, half_widths[i]);
  }
}

// Finds a keypoint's angle from the unturned pattern, then its bits from the turned one. A team a
// keypoint.
KERNEL(ORIENT_TEAM)
void freak_describe(__global const uint* restrict sums, int pitch,
                    __global const FreakOffset* restrict offsets,
                    __global const FreakPattern* restrict pattern, FreakSettings settings,
                    __global ListedKeypoint* keypoints, __global const ulong* restrict keys,
                    __global uchar* restrict descriptors) {
  TEAM_MEMORY int intensities[kFreakPoints];
  TEAM_MEMORY int2 terms[kFreakOrientationPairs];
  TEAM_MEMORY int turn;
  const Integral integral = {sums, pitch};
  const size_t row = get_group_id(0);
  __global ListedKeypoint* listed = keypoints + index_of(keys[row]);
  const float2 centre = (float2)(listed->x, listed->y);
  const int scale = scale_index(listed->size, settings);
  offsets += scale * kFreakTurns * kFreakPoints;

  const bool left_out = listed->size == 0;  // Its pattern may not fit.
  sample_pattern(integral, centre, offsets, pattern->half_widths[scale], left_out, intensities);
  TEAM_BARRIER();
  FOR_TEAM(i, kFreakOrientationPairs, ORIENT_TEAM) {
    const FreakOrientationPair pair = pattern->orientation_pairs[i];
    terms[i] = (intensities[pair.first] - intensities[pair.second]) *
               (int2)(pair.weight_x, pair.weight_y) / 2048;
  }
  TEAM_BARRIER();
  if (TEAM_RANK == 0) {
    int2 direction = 0;
    for (int i = 0; i < kFreakOrientationPairs; ++i) direction += terms[i];
    const float angle_deg =
        settings.normalize_orientation ? 180 * atan2pi((float)direction.y, (float)direction.x) : 0;
    turn = round_to_int(angle_deg * (kFreakTurns / 360.0f)) & (kFreakTurns - 1);
    listed->angle_deg = angle_deg < 0 && !settings.signed_angles ? angle_deg + 360 : angle_deg;
  }
  TEAM_BARRIER();
  if (!settings.detect_only) {
    sample_pattern(integral, centre, offsets + turn * kFreakPoints, pattern->half_widths[scale],
                   left_out, intensities);
  }
  TEAM_BARRIER();
  FOR_TEAM(byte, settings.detect_only ? 0 : kFreakDescriptorBytes, ORIENT_TEAM) {
    const uchar16 points = *(__global const uchar16*)pattern->bit_points[byte];
#define BIT(place, first, second) (intensities[points.first] >= intensities[points.second]) << place
    descriptors[row * kFreakDescriptorBytes + byte] =
        BIT(0, s0, s1) | BIT(1, s2, s3) | BIT(2, s4, s5) | BIT(3, s6, s7) | BIT(4, s8, s9) |
        BIT(5, sa, sb) | BIT(6, sc, sd) | BIT(7, se, sf);
  }
}
