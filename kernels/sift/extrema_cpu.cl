// Finds extrema in all octaves. A work-item takes a strip of rows and walks along each, eight
// pixels at a time, as the cache's prefetcher expects. Few samples are extreme even within their
// own layer, and only those go on to the layers above and below.

// Widens `highest` and `lowest` by the 3x3 samples of one difference of Gaussians.
INLINE void include_layer(__global const float* level, SiftOctave octave, float8* highest,
                          float8* lowest) {
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    __global const float* at = level + (i / 3 - 1) * octave.pitch + (i % 3 - 1);
    const float8 dog = load_floats(at + octave.plane) - load_floats(at);
    *highest = LARGER(*highest, dog);
    *lowest = SMALLER(*lowest, dog);
  }
}

KERNEL(1)
void sift_find_extrema(__global const float* restrict SLICED(pyramid),
                       __constant SiftOctave* SLICED(octaves), SiftSettings settings,
                       __global const ushort* SLICED(marks),
                       __global SiftExtremum* restrict SLICED(extrema), SLICED_LIST_PARAMETERS) {
  OWN_TABLE(octaves), OWN_SLICE(pyramid), OWN_SLICE(extrema), OWN_LIST();
  uint strip;
  const int octave_index = find_octave(octaves, &strip);
  const SiftOctave octave = octaves[octave_index];
  const float threshold = settings.extremum_threshold;
  const int2 rows = scan_rows(octave);
  const int top = rows.x + strip * EXTREMA_ROWS;

  for (int y = top; y < min(top + EXTREMA_ROWS, rows.y); ++y) {
    for (int layer = 1; layer <= settings.layers; ++layer) {
      __global const float* row =
          pyramid + octave.offset + (size_t)layer * octave.plane + y * octave.pitch;
      for (int x = 0; x < octave.width - kSiftBorder; x += 8) {
        const float8 value = load_floats(row + x + octave.plane) - load_floats(row + x);
        if (!any_element(absolute(value) > threshold)) continue;
        float8 highest = value, lowest = value;
        include_layer(row + x, octave, &highest, &lowest);
        if (!any_element(IS_EXTREMUM(value, highest, lowest, threshold))) continue;
        include_layer(row + x - octave.plane, octave, &highest, &lowest);
        include_layer(row + x + octave.plane, octave, &highest, &lowest);
        const int8 found = IS_EXTREMUM(value, highest, lowest, threshold);
        if (!any_element(found)) continue;
        const IntElements elements = {found};
#pragma nounroll
        for (int i = 0; i < 8; ++i) {
          if (!elements.at[i] || !is_inside(x + i, octave)) continue;
          const SiftCell cell = {x + i, y, layer, octave_index};
          refine_candidate(pyramid, octave, settings, cell, extrema, LIST_ARGUMENTS);
        }
      }
    }
  }
}
