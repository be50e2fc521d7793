// The list that detectors add keypoints to, and the keys that put it in order.

#define LIST_PARAMETERS \
  __global ListCounts *counts, __global ListedKeypoint *keypoints, uint capacity
#define LIST_ARGUMENTS counts, keypoints, capacity
#define SLICED_LIST_PARAMETERS \
  __global ListCounts *SLICED(counts), __global ListedKeypoint *SLICED(keypoints), uint capacity
#define OWN_LIST() OWN_SLICE(counts), OWN_SLICE(keypoints)

// Shares the current band's candidates among the work-items of a Lane::Looping grid.
#define FOR_CANDIDATES(i)                                                                          \
  for (uint i = counts->past_candidates + get_global_id(0); i < min(counts->candidates, capacity); \
       i += get_global_size(0))

INLINE int2 pixel_of(ListedKeypoint k) {
  return (int2)((int)floor(k.x + 0.5f), (int)floor(k.y + 0.5f));
}

// The head of the hash chain for keypoints in this one's pixel.
INLINE __global uint* chain_of(__global ListCounts* counts, uint capacity, ListedKeypoint k) {
  const int2 pixel = pixel_of(k);
  const uint hash = ((uint)pixel.x * 0x9E3779B1u + (uint)pixel.y) * 0x85EBCA77u;
  return (__global uint*)(counts + 1) + mul_hi(hash, capacity / kKeypointsPerChain);
}

// Keypoints arrive in any order; the sort is what makes results repeatable.
INLINE void add_keypoint(LIST_PARAMETERS, ListedKeypoint k) {
  const uint index = atomic_inc(&counts->keypoints);
  if (index >= capacity) return;
  k.link = atomic_xchg(chain_of(counts, capacity, k), index + 1);
  keypoints[index] = k;
}

INLINE uint index_of(ulong key) { return (uint)key & ((1u << kKeyIndexBits) - 1); }

// Pixel edges stay aligned. A scale of 1 changes no bit.
INLINE float rescale(float coordinate, float scale) {
  return scale == 1.0f ? coordinate : (coordinate + 0.5f) * scale - 0.5f;
}

// The mask's value at the pixel nearest to a point of the caller's image: 0 outside the image, and
// 1 inside it if there is no mask.
INLINE uchar mask_at(__global const uchar* mask, Frame frame, float x, float y) {
  const float column = floor(x + 0.5f), row = floor(y + 0.5f);
  if (!(column >= 0 && column < frame.width && row >= 0 && row < frame.height)) return 0;
  return mask ? mask[(size_t)row * frame.width + (size_t)column] : 1;
}
