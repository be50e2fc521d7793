// What the host and every program must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_COMMON_TYPES_H
#define FOVEA_KERNELS_COMMON_TYPES_H

#ifdef __cplusplus
#include <cstdint>
namespace fovea::kernels {
using uint = uint32_t;   // NOLINT(readability-identifier-naming): OpenCL's name.
using ulong = uint64_t;  // NOLINT(readability-identifier-naming)
#endif

enum {
  kMaxGroups = 16,     // Groups, such as pyramid levels, that max_features can be shared among.
  kKeyIndexBits = 28,  // A sort key is 4 bits of group, 32 of priority, and the keypoint's index.
  kKeyGroupShift = 60,
  kKeypointsPerChain = 4,  // A list's capacity over the size of its hash table.
  kMergedKeys = 8,         // That a team of merge_shares places.
};

// A keypoint in the pixels that kernels work on, which max_size may have shrunk.
typedef struct {
  float x;
  float y;
  float size;  // 0 marks a keypoint that is left out.
  float angle_deg;
  float response;
  int octave;
  int class_id;
  uint link;  // One more than the index of the next keypoint in its hash chain, or 0.
} ListedKeypoint;

// A keypoint list's counts, which its hash table follows in memory. They keep counting when a
// buffer is full, so the host learns what capacity to try again with.
typedef struct {
  uint candidates;       // For a detector's first stage.
  uint refined;          // For a detector's second stage.
  uint past_candidates;  // Those two, as earlier bands of the image left them.
  uint past_refined;
  uint keypoints;
  uint admitted;     // Keypoints that are left after the mask and the merging of duplicates.
  uint passed_over;  // Those that a detector did not list, since max_features would drop them.
  uint admitted_by_group[kMaxGroups];
} ListCounts;

// How the pixels that kernels work on relate to the caller's image.
typedef struct {
  int width;  // Of the caller's image.
  int height;
  float scale_x;  // The caller's pixels to one of ours.
  float scale_y;
} Frame;

// An image of a batch.
typedef struct {
  int width;  // Of the pixels that kernels work on.
  int height;
  Frame frame;
  // Each pixel that was uploaded covers `factor` of the caller's along a side, if a decoder reduced
  // them, and the first begins this far before the caller's.
  int factor;
  int overhang_left;
  int overhang_top;
} ImageRow;

// The entries from one row of an integral image to the next, which are whole vectors.
static inline int IntegralPitch(int image_width) { return (image_width + 8) / 8 * 8; }

// The keys that each group gives to a selection: from `first`, and as many as lie between its entry
// of `rows` and the next.
typedef struct {
  uint first[kMaxGroups];
  uint rows[kMaxGroups + 1];
} GroupShares;

// One of several images in a buffer, which a launch covers in tiles, a team each. Planes of no
// pixels end the table, and take the teams that only a larger image of the batch has tiles for.
typedef struct {
  ulong offset;  // In elements.
  int width;
  int height;
  int top;  // The rows that are in memory.
  int bottom;
  uint tiles_across;
  uint groups_end;  // Tiles of this plane and those before it.
} TiledPlane;

// What keys sort by.
enum { kByResponse, kByGroupAndResponse, kBySize, kByResponseTimesSize, kByIndex };

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_COMMON_TYPES_H
