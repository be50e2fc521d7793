// Moves each candidate to the peak of a quadratic through its neighbours, and drops it if the peak
// is faint or lies on an edge (Lowe 2004, section 4). The search calls it, since the samples
// are then in the cache.

#define MAX_NEWTON_STEPS 5

// The difference of Gaussians around a cell, with white as 1.
INLINE Quadratic fit_quadratic(__global const float* pyramid, SiftOctave octave, SiftCell cell) {
  __global const float* centre = pyramid + octave.offset + (size_t)cell.layer * octave.plane +
                                 (cell.y * octave.pitch + cell.x);
#define GAUSSIAN(x, y, s) centre[(s) * (long)octave.plane + ((y) * octave.pitch + (x))]
#define DOG(x, y, s) (GAUSSIAN(x, y, (s) + 1) - GAUSSIAN(x, y, s))
  const float unit = 1.0f / 255, twice = 2 * DOG(0, 0, 0);
  const Quadratic q = {
      .value = DOG(0, 0, 0) * unit,
      .gradient = (float3)(DOG(1, 0, 0) - DOG(-1, 0, 0), DOG(0, 1, 0) - DOG(0, -1, 0),
                           DOG(0, 0, 1) - DOG(0, 0, -1)) *
                  (unit / 2),
      .xx = (DOG(1, 0, 0) + DOG(-1, 0, 0) - twice) * unit,
      .yy = (DOG(0, 1, 0) + DOG(0, -1, 0) - twice) * unit,
      .ss = (DOG(0, 0, 1) + DOG(0, 0, -1) - twice) * unit,
      .xy = (DOG(1, 1, 0) - DOG(-1, 1, 0) - DOG(1, -1, 0) + DOG(-1, -1, 0)) * (unit / 4),
      .xs = (DOG(1, 0, 1) - DOG(-1, 0, 1) - DOG(1, 0, -1) + DOG(-1, 0, -1)) * (unit / 4),
      .ys = (DOG(0, 1, 1) - DOG(0, -1, 1) - DOG(0, 1, -1) + DOG(0, -1, -1)) * (unit / 4),
  };
  return q;
}

// Follows Newton steps until the peak lies within the cell. False if it never does.
INLINE bool find_peak(__global const float* pyramid, SiftOctave octave, int layers, SiftCell* cell,
                      Quadratic* q, float3* offset) {
  const int first_row = cell->y;
  for (int step = 0; step < MAX_NEWTON_STEPS; ++step) {
    *q = fit_quadratic(pyramid, octave, *cell);
    *offset = newton_step(*q);
    const float3 distance = fabs(*offset);
    if (distance.x < 0.5f && distance.y < 0.5f && distance.z < 0.5f) return true;
    if (!(distance.x + distance.y + distance.z < 1e9f)) return false;
    cell->x += round_to_int(offset->x);
    cell->y += round_to_int(offset->y);
    cell->layer += round_to_int(offset->z);
    if (cell->layer < 1 || cell->layer > layers || cell->x < kSiftBorder ||
        cell->x >= octave.width - kSiftBorder || cell->y < kSiftBorder ||
        cell->y >= octave.height - kSiftBorder || abs(cell->y - first_row) > kSiftMaxDrift) {
      return false;
    }
  }
  return false;
}

// Upright keypoints go straight to the list, and the others to `extrema`.
INLINE void refine_candidate(__global const float* pyramid, SiftOctave octave,
                             SiftSettings settings, SiftCell cell, __global SiftExtremum* extrema,
                             LIST_PARAMETERS) {
  if (atomic_inc(&counts->candidates) >= capacity) return;
  Quadratic q;
  float3 offset;
  if (!find_peak(pyramid, octave, settings.layers, &cell, &q, &offset)) return;

  const float response = fabs(q.value + 0.5f * dot(q.gradient, offset));
  if (response * settings.layers < settings.contrast_threshold) return;
  const float trace = q.xx + q.yy, det = q.xx * q.yy - q.xy * q.xy, ratio = settings.edge_threshold;
  if (det <= 0 || trace * trace * ratio >= (ratio + 1) * (ratio + 1) * det) return;

  const float scale = octave_scale(cell.octave, settings);
  const ListedKeypoint k = {
      .x = (cell.x + offset.x) * scale - settings.shift,
      .y = (cell.y + offset.y) * scale - settings.shift,
      .size = settings.sigma * exp2((cell.layer + offset.z) / settings.layers) * (2 * scale),
      .response = response,
      .octave = pack_octave(cell.octave, cell.layer, offset.z, settings),
      .class_id = -1,
  };
  if (settings.upright) {
    add_keypoint(LIST_ARGUMENTS, k);
  } else {
    const SiftExtremum extremum = {cell, k};
    extrema[atomic_inc(&counts->refined)] = extremum;
  }
}
