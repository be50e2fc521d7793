// Finds each keypoint's direction from Haar wavelets on a disc around it (Bay et al. 2008, section
// 4.1), and places its descriptor's window. A team a keypoint. Sums are fixed point, so they do not
// depend on the order in which work-items arrive, and sectors with the same wavelets tie exactly.

#define DISC_RADIUS 6
// The disc's points all lie in this square, but for the four tips, which take its corners' places.
#define DISC_SIDE (2 * DISC_RADIUS - 1)
#define DISC_PLACES (DISC_SIDE * DISC_SIDE)
#define SECTORS 72
// A sector takes whole degrees under 30 from its own. So each multiple of 5 degrees has a bin, and
// so has each gap between two of them.
#define ANGLE_BINS (2 * SECTORS)
#define SECTOR_REACH 11
#define FIXED_POINT 131072.0f
#define MIN_SIZE 2
#define MAX_QUICK_WAVELET 2048  // Up to this side, its sums fit an int.

INLINE float sample_spacing(ListedKeypoint k) { return k.size * (1.2f / 9); }

INLINE int wavelet_side(ListedKeypoint k) { return 2 * round_to_int(2 * sample_spacing(k)); }

// The first pixel of wavelet `index` of the disc's square; false if it is not to be used.
INLINE bool place_wavelet(ListedKeypoint k, int index, int width, int height, int2* first,
                          int* squared) {
  const int reach = DISC_SIDE / 2, column = index % DISC_SIDE - reach,
            row = index / DISC_SIDE - reach;
  const int tip = column > 0 ? DISC_RADIUS : -DISC_RADIUS;
  const int i = column * row == reach * reach ? tip : column * row == -reach * reach ? 0 : column;
  const int j = column * row == reach * reach ? 0 : column * row == -reach * reach ? tip : row;
  const int side = wavelet_side(k);
  *squared = i * i + j * j;
  *first = (int2)(round_to_int(k.x + i * sample_spacing(k) - 0.5f * (side - 1)),
                  round_to_int(k.y + j * sample_spacing(k) - 0.5f * (side - 1)));
  return index < DISC_PLACES && *squared <= DISC_RADIUS * DISC_RADIUS && first->x >= 0 &&
         first->y >= 0 && first->x + side <= width && first->y + side <= height;
}

// Leaves out supplied keypoints that are too small, or too large for any wavelet to fit.
KERNEL(GROUP_SIZE)
void surf_screen(int width, int height, int upright, LIST_PARAMETERS) {
  FOR_GRID(i, counts->keypoints) {
    const ListedKeypoint k = keypoints[i];
    const int shorter = min(width, height);
    bool usable = k.size >= MIN_SIZE && k.size <= 4.0f * shorter && wavelet_side(k) <= shorter + 1;
    if (usable && !upright) {
      usable = false;
      for (int n = 0; n < DISC_PLACES && !usable; ++n) {
        int2 first;
        int squared;
        const int middle_first = (n + DISC_PLACES / 2) % DISC_PLACES;
        usable = place_wavelet(k, middle_first, width, height, &first, &squared);
      }
    }
    if (!usable) keypoints[i].size = 0;
  }
}

// Right less left, and top less bottom, as means.
INLINE float2 haar_response(Integral integral, int2 first, int side) {
  const int2 middle = first + side / 2, end = first + side;
  const float per_half = 2 / ((float)side * side);
#define WAVELET_RESPONSE(sum, type)                                   \
  const type whole = sum(integral, first.x, first.y, end.x, end.y);   \
  const type left = sum(integral, first.x, first.y, middle.x, end.y); \
  const type top = sum(integral, first.x, first.y, end.x, middle.y);  \
  return (float2)(whole - 2 * left, 2 * top - whole) * per_half
  if (side <= MAX_QUICK_WAVELET) {
    WAVELET_RESPONSE(small_box_sum, int);
  }
  WAVELET_RESPONSE(box_sum, long);
}

INLINE SurfWindow window_of(ListedKeypoint k, int upright, int width, int height) {
  const int pixels = (long)(14 * k.size) / 5;
  const int side = min(pixels, (int)kSurfMaxWindowSamples);
  const float spacing = pixels == side ? 1 : (float)pixels / side;
  float2 step = spacing * (upright ? (float2)(0, -1)
                                   : (float2)(cospi(k.angle_deg / 180), sinpi(k.angle_deg / 180)));
  const float reach = 0.5f * (side - 1);
  float2 first = (float2)(k.x - reach * (step.x - step.y), k.y - reach * (step.y + step.x));
  if (upright) first = rint(first);
  const float extent = (reach + 3) * (fabs(step.x) + fabs(step.y)) + 2;  // A walk may overshoot.
  const bool inside = k.x > extent && k.y > extent && k.x + extent < width && k.y + extent < height;
  const bool turned = fabs(step.y) > fabs(step.x);
  if (turned) first += (float)(side - 1) * step, step = (float2)(-step.y, step.x);
  const SurfWindow window = {first.x, first.y, step.x, step.y, side, inside, turned};
  return window;
}

// Lists the bands of a window that is too large for one team, each by its first row among those of
// all patches.
INLINE void list_bands(SurfWindow window, uint patch, __global uint* band_count,
                       __global uint* bands) {
  const int rows = band_rows(window);
  if (rows == kSurfPatchSide) return;
  __global uint* next = bands + atomic_add(band_count, kSurfPatchSide / rows);
  for (int row = 0; row < kSurfPatchSide; row += rows) *next++ = patch * kSurfPatchSide + row;
}

// `band_count` is null if nothing will be described.
KERNEL(ORIENT_TEAM)
void surf_orient(__global const uint* restrict sums, int pitch, int width, int height, int upright,
                 __global ListedKeypoint* keypoints, __global const ulong* restrict keys,
                 __global SurfWindow* restrict windows, __global uint* band_count,
                 __global uint* bands) {
  TEAM_MEMORY int bins_x[ANGLE_BINS], bins_y[ANGLE_BINS];
  TEAM_MEMORY int2
      spans[SECTORS + SECTOR_REACH];  // Two bins each, from the first that sector 0 takes.
  TEAM_MEMORY float2 sectors[SECTORS];
  TEAM_MEMORY float lengths[SECTORS];
  const Integral integral = {sums, pitch};
  __global ListedKeypoint* listed = keypoints + index_of(keys[get_group_id(0)]);
  ListedKeypoint k = {listed->x, listed->y, listed->size};

  FOR_TEAM(i, ANGLE_BINS, ORIENT_TEAM) bins_x[i] = bins_y[i] = 0;
  TEAM_BARRIER();
  // A CPU gathers eight wavelets one by one, and then does their arithmetic together.
  FOR_TEAM(batch, upright ? 0 : (DISC_PLACES + OWN_ELEMENTS - 1) / OWN_ELEMENTS, ORIENT_TEAM) {
    FloatElements x = {0}, y = {0}, squares = {0};
    for (int element = 0; element < OWN_ELEMENTS; ++element) {
      int2 first;
      int squared;
      if (!place_wavelet(k, batch * OWN_ELEMENTS + element, width, height, &first, &squared))
        continue;
      const float2 response = haar_response(integral, first, wavelet_side(k));
      x.at[element] = response.x, y.at[element] = response.y, squares.at[element] = squared;
    }
    const floatn weight = FIXED_POINT * quick_exp2(squares.all * (-M_LOG2E_F / (2 * 2.5f * 2.5f)));
    const intn degrees = as_intn(atan2_deg(y.all, x.all) + ROUNDER) & 511;
    const intn bin = degrees / 5 + (degrees + 4) / 5;
    const IntElements bins = {bin < ANGLE_BINS ? bin : 0};
    const IntElements fixed_x = {to_ints(x.all * weight)}, fixed_y = {to_ints(y.all * weight)};
    for (int element = 0; element < OWN_ELEMENTS; ++element) {
      if (GPU_SHAPE && (fixed_x.at[element] | fixed_y.at[element]) == 0) continue;
      team_add(bins_x + bins.at[element], fixed_x.at[element]);
      team_add(bins_y + bins.at[element], fixed_y.at[element]);
    }
  }
  TEAM_BARRIER();
  FOR_TEAM(i, SECTORS + SECTOR_REACH, ORIENT_TEAM) {
    const uint bin = (2 * i + ANGLE_BINS - SECTOR_REACH) % (uint)ANGLE_BINS,
               next = (bin + 1) % ANGLE_BINS;
    spans[i] = (int2)(bins_x[bin] + bins_x[next], bins_y[bin] + bins_y[next]);
  }
  TEAM_BARRIER();
  FOR_TEAM(sector, SECTORS, ORIENT_TEAM) {
    const uint last = (2 * sector + SECTOR_REACH) % (uint)ANGLE_BINS;
    int2 sum = (int2)(bins_x[last], bins_y[last]);
#pragma unroll
    for (int i = 0; i < SECTOR_REACH; ++i) sum += spans[sector + i];
    const float2 vector = (float2)(sum.x, sum.y);
    sectors[sector] = vector;
    lengths[sector] = vector.x * vector.x + vector.y * vector.y;
  }
  TEAM_BARRIER();
  if (TEAM_RANK != 0) return;

  int best = 0;
  float longest = 0;
  for (int sector = 0; sector < SECTORS; ++sector) {
    if (lengths[sector] > longest) best = sector, longest = lengths[sector];
  }
  k.angle_deg = upright ? 270 : first_element(atan2_deg(-sectors[best].y, sectors[best].x));
  if (k.angle_deg >= 360) k.angle_deg = 0;
  listed->angle_deg = k.angle_deg;
  const SurfWindow window = window_of(k, upright, width, height);
  windows[get_group_id(0)] = window;
  if (band_count) list_bands(window, get_group_id(0), band_count, bands);
}
