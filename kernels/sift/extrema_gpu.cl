// Finds extrema in all octaves, among the samples that the blurs have marked (blur_gpu.cl), or
// among all of an octave that has no marks. A work-item takes the marks of a few columns. They are
// sparse and uneven, so the team pools them before each of the two tests.

#define MOST_MARKS (16 * kSiftScanColumns)  // Of a work-item.
#define POOL_SIZE (16 * TEAM_SIZE)          // Photographs need only one round of it.

// A sample is named by its work-item's rank times MOST_MARKS, plus its bit among the marks.
typedef struct {
  uint count;
  ushort samples[POOL_SIZE];
} Pool;

INLINE SiftCell cell_of_sample(__local const SiftCell* corners, uint sample) {
  SiftCell cell = corners[sample / MOST_MARKS];
  cell.x += sample % MOST_MARKS / 16, cell.y += sample % 16;
  return cell;
}

// Among all its neighbours, or with a `reach` of 0 among the two straight above and below. Most
// samples fail that, and it reads a third of the memory. Without marks, the two beside it count
// too.
INLINE bool is_extremum(const int reach, __global const float* pyramid, SiftOctave octave,
                        SiftCell cell, float threshold) {
  const int2 rows = scan_rows(octave);
  if (cell.y < rows.x || cell.y >= rows.y || !is_inside(cell.x, octave)) return false;
  __global const float* below = pyramid + octave.offset + (size_t)(cell.layer - 1) * octave.plane +
                                (cell.y * octave.pitch + cell.x);
#define DIFFERENCE(x, y, layer)                                             \
  ((below + ((layer) + 1) * (size_t)octave.plane + (y) * octave.pitch)[x] - \
   (below + (layer) * (size_t)octave.plane + (y) * octave.pitch)[x])
  const float value = DIFFERENCE(0, 0, 1);
  float highest = value, lowest = value;
#pragma unroll
  for (int y = -reach; y <= reach; ++y) {
#pragma unroll
    for (int i = 0; i < 3 * (2 * reach + 1); ++i) {
      const float other = DIFFERENCE(i / 3 - reach, y, i % 3);
      highest = fmax(highest, other), lowest = fmin(lowest, other);
    }
  }
  if (reach == 0 && !octave.marks_plane) {
    highest = fmax(highest, fmax(DIFFERENCE(-1, 0, 1), DIFFERENCE(1, 0, 1)));
    lowest = fmin(lowest, fmin(DIFFERENCE(-1, 0, 1), DIFFERENCE(1, 0, 1)));
  }
  return IS_EXTREMUM(value, highest, lowest, threshold);
}

KERNEL(TEAM_SIZE)
void sift_find_extrema(__global const float* restrict SLICED(pyramid),
                       __constant SiftOctave* SLICED(octaves), SiftSettings settings,
                       __global const ushort* restrict SLICED(marks),
                       __global SiftExtremum* restrict SLICED(extrema), SLICED_LIST_PARAMETERS) {
  OWN_TABLE(octaves), OWN_SLICE(pyramid), OWN_SLICE(marks), OWN_SLICE(extrema), OWN_LIST();
  __local SiftCell corners[TEAM_SIZE];  // Of each work-item's samples.
  __local Pool marked, likely;
  uint group;
  const int octave_index = find_octave(octaves, &group);
  const SiftOctave octave = octaves[octave_index];
  const float threshold = settings.extremum_threshold;

  const bool small = !octave.marks_plane && octave.width * octave.height <= BLUR_AT_ONCE_PIXELS;
  const uint columns = small ? kSiftSmallScanColumns : kSiftScanColumns;
  const uint item = group * TEAM_SIZE + TEAM_RANK, across = (octave.width + columns - 1) / columns;
  const uint line = item / across, strip = line / settings.layers;
  const SiftCell corner = {(item - line * across) * columns,
                           octave.top + strip * (octave.marks_plane ? BLUR_ROWS : 1),
                           1 + line - strip * settings.layers, octave_index};
  const uint first_row = corner.y < octave.bottom ? 1 | 1 << 16 : 0;  // Of two columns.
  uint4 bits = (uint4)(first_row, (uint3)(small ? 0 : first_row));
  if (octave.marks_plane && corner.y < octave.bottom) {
    bits =
        *(__global const uint4*)(marks + (octave.marks + (corner.layer - 1) * octave.marks_plane +
                                          (corner.y / BLUR_ROWS * octave.pitch + corner.x)));
  }
  corners[TEAM_RANK] = corner;
  if (TEAM_RANK == 0) marked.count = likely.count = 0;
  TEAM_BARRIER();

  const uint4 sums = popcount(bits);
  const uint own_count = sums.x + sums.y + sums.z + sums.w;
  uint place = own_count ? atomic_add(&marked.count, own_count) : 0;
  const uint own_end = place + own_count;
  uint word = TEAM_RANK * MOST_MARKS;  // The first sample of `bits.x`.
  uint likely_done = 0;
  TEAM_BARRIER();

  for (uint done = 0; done < marked.count; done += POOL_SIZE) {
    for (; place < min(own_end, done + POOL_SIZE); ++place, bits.x &= bits.x - 1) {
      while (bits.x == 0) bits = bits.yzwx, word += 32;
      marked.samples[place - done] = word + lowest_bit(bits.x);
    }
    TEAM_BARRIER();
    FOR_TEAM(i, min(marked.count - done, (uint)POOL_SIZE), TEAM_SIZE) {
      const uint sample = marked.samples[i];
      if (is_extremum(0, pyramid, octave, cell_of_sample(corners, sample), threshold)) {
        likely.samples[atomic_inc(&likely.count) - likely_done] = sample;
      }
    }
    TEAM_BARRIER();
    FOR_TEAM(i, likely.count - likely_done, TEAM_SIZE) {
      const SiftCell cell = cell_of_sample(corners, likely.samples[i]);
      if (is_extremum(1, pyramid, octave, cell, threshold)) {
        refine_candidate(pyramid, octave, settings, cell, extrema, LIST_ARGUMENTS);
      }
    }
    likely_done = likely.count;
  }
}
