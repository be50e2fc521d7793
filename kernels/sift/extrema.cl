// What both shapes of the search for extrema share (Lowe 2004, section 3.1). Differences of
// Gaussians are taken on the fly, since storing them would double the memory traffic.

// Whether `value` is an extremum, given the highest and lowest of the 27 samples around and at it.
#define IS_EXTREMUM(value, highest, lowest, threshold)  \
  ((((value) > (threshold)) & ((value) >= (highest))) | \
   (((value) < -(threshold)) & ((value) <= (lowest))))

// This work-group's octave, and its number among that octave's groups.
INLINE int find_octave(__constant SiftOctave* octaves, uint* group) {
  int octave = 0;
  while (get_group_id(0) >= octaves[octave].scan_groups_end) ++octave;
  *group = get_group_id(0) - (octave == 0 ? 0 : octaves[octave - 1].scan_groups_end);
  return octave;
}

// The first row to search, and the one after the last.
INLINE int2 scan_rows(SiftOctave octave) {
  return (int2)(max(octave.top, (int)kSiftBorder), min(octave.bottom, octave.height - kSiftBorder));
}

INLINE bool is_inside(int x, SiftOctave octave) {
  return x >= kSiftBorder && x < octave.width - kSiftBorder;
}
