// Finds extrema in all octaves. A work-item walks down a strip four pixels wide and three layers
// deep, and keeps the highest and lowest values of its last rows in registers, so each Gaussian is
// read from memory once. Only the walk's own rows and the layers that exist are reported.

#define FOR_LAYERS(l) _Pragma("unroll") for (int l = 0; l < kSiftLayersPerScan; ++l)

// For each of the four middle columns of six, the extreme of itself and its two neighbours.
#define ACROSS(extreme, six)                                                                   \
  (float4)(extreme(six.s0, extreme(six.s1, six.s2)), extreme(extreme(six.s1, six.s2), six.s3), \
           extreme(six.s2, extreme(six.s3, six.s4)), extreme(extreme(six.s3, six.s4), six.s5))

INLINE float8 read_six(__global const float* at) {
  return (float8)(at[-1], *(__global const float4*)at, at[4], 0, 0);
}

KERNEL(TEAM_SIZE)
void sift_find_extrema(__global const float* restrict SLICED(pyramid),
                       __constant SiftOctave* octaves, SiftSettings settings,
                       __global ListCounts* SLICED(counts), uint capacity,
                       __global SiftCell* restrict SLICED(candidates)) {
  OWN_SLICE(pyramid), OWN_SLICE(counts), OWN_SLICE(candidates);
  uint group;
  const int octave_index = find_octave(octaves, &group);
  const SiftOctave octave = octaves[octave_index];
  const uint item = group * TEAM_SIZE + get_local_id(0);
  const uint quads = (octave.width + 3) / 4;
  const int2 rows = scan_rows(octave);
  const uint strips = (rows.y - rows.x + EXTREMA_ROWS - 1) / EXTREMA_ROWS;
  const int x = item % quads * 4;
  const int top = rows.x + item / quads % strips * EXTREMA_ROWS;
  const int bottom = min(top + EXTREMA_ROWS, rows.y);
  const int first_layer = 1 + item / quads / strips * kSiftLayersPerScan;
  if (first_layer > settings.layers) return;
  const int layers = min((int)kSiftLayersPerScan, settings.layers + 1 - first_layer);

  __global const float* row = pyramid + octave.offset + (size_t)(first_layer - 1) * octave.plane +
                              ((top - 1) * octave.pitch + x);
  // Of the last row: its own values, its extremes, and the extremes of it and the row before.
  float4 value[kSiftLayersPerScan] = {0};
  float4 high[kSiftLayersPerScan] = {0}, high_of_two[kSiftLayersPerScan] = {0};
  float4 low[kSiftLayersPerScan] = {0}, low_of_two[kSiftLayersPerScan] = {0};

  for (int y = top - 1; y <= bottom; ++y, row += octave.pitch) {
    float8 dog[kSiftLayersPerScan + 2];
    float8 below = read_six(row);
#pragma unroll
    for (int l = 0; l < kSiftLayersPerScan + 2; ++l) {
      const float8 above = read_six(row + (size_t)min(l + 1, layers + 2) * octave.plane);
      dog[l] = above - below;
      below = above;
    }

    uint hits = 0;  // Four bits a layer.
    FOR_LAYERS(l) {
      // Grouped so that neighbouring layers share a comparison.
      const int pair = l | 1, other = l % 2 ? l + 2 : l;
      const float8 highs = fmax(fmax(dog[pair], dog[(pair) + 1]), dog[other]);
      const float8 lows = fmin(fmin(dog[pair], dog[(pair) + 1]), dog[other]);
      const float4 new_high = ACROSS(fmax, highs), new_low = ACROSS(fmin, lows);
      const int4 found = IS_EXTREMUM(value[l], fmax(high_of_two[l], new_high),
                                     fmin(low_of_two[l], new_low), settings.extremum_threshold) &
                         ((int4)(1, 2, 4, 8) << 4 * l);
      hits |= found.x | found.y | found.z | found.w;
      high_of_two[l] = fmax(high[l], new_high), high[l] = new_high;
      low_of_two[l] = fmin(low[l], new_low), low[l] = new_low;
      value[l] = dog[l + 1].s1234;
    }

    hits &= y > top ? (1 << 4 * layers) - 1 : 0;
    while (hits != 0) {
      const int bit = 31 - clz(hits);
      hits ^= 1 << bit;
      const SiftCell cell = {x + bit % 4, y - 1, first_layer + bit / 4, octave_index};
      add_candidate(counts, capacity, candidates, cell, octave.width);
    }
  }
}
