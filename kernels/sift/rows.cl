// Readies the selected keypoints for their descriptors.

// The row of the result that this team works on: its own, unless a band has listed its rows.
INLINE size_t team_row(__global const uint* band_rows) {
  return band_rows ? band_rows[1 + get_group_id(0)] : get_group_id(0);
}

// Gives each supplied keypoint the packed level whose blur is nearest to its size.
KERNEL(GROUP_SIZE)
void sift_choose_levels(SiftSettings settings, LIST_PARAMETERS) {
  const int layers = settings.layers;
  FOR_GRID(i, counts->keypoints) {
    const float steps =
        layers * (log2(keypoints[i].size / (2 * settings.sigma)) - settings.first_octave);
    const float held = clamp(steps, 0.0f, settings.octave_count * layers + 2.0f);
    const int step = round_to_int(held);
    const int octave = clamp((step - 1) / layers, 0, settings.octave_count - 1);
    keypoints[i].octave = pack_octave(octave, step - octave * layers, held - step, settings);
  }
}

// Lists, after their count, the rows whose keypoints lie on the current band.
KERNEL(GROUP_SIZE)
void sift_list_band(__global const float* restrict pyramid, __constant SiftOctave* octaves,
                    SiftSettings settings, __global const ListedKeypoint* restrict keypoints,
                    __global const ulong* restrict keys, uint count, __global uint* band_rows) {
  const uint row = get_global_id(0);
  if (row >= count) return;
  const ListedKeypoint k = keypoints[index_of(keys[row])];
  const SiftOctave octave = octaves[octave_of(k, settings)];
  const int y = clamp(site_of(k, pyramid, octaves, settings).y, 0, octave.height - 1);
  if (y >= octave.top && y < octave.bottom) band_rows[1 + atomic_inc(band_rows)] = row;
}

// Gives each supplied keypoint that lacks an angle its strongest one. A team a keypoint.
KERNEL(ORIENT_TEAM)
void sift_fill_angles(__global const float* restrict pyramid, __constant SiftOctave* octaves,
                      SiftSettings settings, __global ListedKeypoint* keypoints,
                      __global const ulong* restrict keys, __global const uint* band_rows) {
  TEAM_MEMORY Directions directions;
  __global ListedKeypoint* listed = keypoints + index_of(keys[team_row(band_rows)]);
  const ListedKeypoint k = *listed;
  Site site = site_of(k, pyramid, octaves, settings);
  if (k.angle_deg >= 0 || settings.upright)
    site.level.height = 0;  // An empty window gives the angle 0.
  count_directions(site, settings.lowe, &directions);
#if GPU_SHAPE
  barrier(CLK_GLOBAL_MEM_FENCE);  // Everyone has read the keypoint.
#endif
  if (TEAM_RANK != 0 || k.angle_deg >= 0) return;
  listed->angle_deg = strongest_angle_deg(directions.smooth);
}
