// Orders keypoints so that however many are taken from the front, they are spread over the image.
//
// The image is halved again and again, each time across the longer side, into a tree of cells. A
// keypoint's depth is that of the largest cell in which it is the strongest, so those of depth d or
// less are one from each occupied cell of that depth. Both kernels take keys that are sorted by
// response, a work-item each.

// The cell of the given depth that holds a keypoint. The root is 1, and cell n's halves are 2n and
// 2n + 1.
INLINE uint cell_of(ListedKeypoint k, int width, int height, int depth) {
  float x = (k.x + 0.5f) / width, y = (k.y + 0.5f) / height;  // As shares of the cell's sides.
  float wide = width, tall = height;
  uint cell = 1;
  for (int i = 0; i < depth; ++i) {
    const bool across = wide >= tall;
    const int second = (across ? x : y) >= 0.5f;
    cell = 2 * cell + second;
    if (across) {
      x = 2 * x - second, wide /= 2;
    } else {
      y = 2 * y - second, tall /= 2;
    }
  }
  return cell;
}

// Leaves the highest claim in each of `cells`, which start at 0. A keypoint that loses a cell can
// win none around it, so few reach the large cells that all would contend for.
KERNEL(GROUP_SIZE)
void claim_cells(__global const ulong* restrict keys, uint count,
                 __global const ListedKeypoint* restrict keypoints, int width, int height,
                 int depth, __global uint* cells) {
  const uint place = get_global_id(0);
  if (place >= count) return;
  const uint claim = count - place;
  uint cell = cell_of(keypoints[index_of(keys[place])], width, height, depth);
  while (cell != 0 && atomic_max(cells + cell, claim) < claim) cell /= 2;
}

// Keys each keypoint anew, by its depth and then by its place. One that won no cell comes last.
KERNEL(GROUP_SIZE)
void key_by_depth(__global ulong* restrict keys, uint count,
                  __global const ListedKeypoint* restrict keypoints, int width, int height,
                  int depth, __global const uint* restrict cells) {
  const uint place = get_global_id(0);
  if (place >= count) return;
  const uint claim = count - place, index = index_of(keys[place]);
  ulong own_depth = depth + 1;
  uint cell = cell_of(keypoints[index], width, height, depth);
  for (; cell != 0 && cells[cell] == claim; cell /= 2) --own_depth;
  keys[place] = (own_depth << kKeyIndexBits | place) << kKeyIndexBits | index;
}
