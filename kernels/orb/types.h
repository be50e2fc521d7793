// What ORB's host code and kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_ORB_TYPES_H
#define FOVEA_KERNELS_ORB_TYPES_H

#ifdef __cplusplus
#include "fovea/kernels/common/types.h"
namespace fovea::kernels {
#endif

enum {
  kOrbDescriptorBytes = 32,
  kOrbPoints = 512,
  kOrbMaxRadius = 127,
  kOrbScores = 256,
  kOrbTallyCopies = 8,  // Most corners have a few low scores, whose additions would queue.
};

// The pyramid's planes are the image, and then the other levels in order.
typedef struct {
  int levels;
  int first_level;
  int margin;  // Of each level, without corners.
  int edge_threshold;
  int patch_size;
  int wta_k;
  int harris;
  int opencv_conventions;
  int detect_only;
  int by_size;  // Whether supplied keypoints have no octaves.
  float log2_scale_factor;
  float scales[kMaxGroups];  // The image's pixels to one of each level's.
  float inverse_scales[kMaxGroups];
  uint shares[kMaxGroups];  // Of max_features.
} OrbSettings;

typedef struct {
  float x[kOrbPoints];
  float y[kOrbPoints];
  int reach;                           // Of any point, however it is turned.
  int half_widths[kOrbMaxRadius + 2];  // Of each row of the disc that gives the angle.
} OrbPattern;

// How many corners of each level have each FAST score, and what follows from that.
typedef struct {
  uint corners[kMaxGroups][kOrbTallyCopies][kOrbScores];
  uint thresholds[kMaxGroups];  // That leave each level enough.
  uint passed_over;             // By those.
  uint short_levels;            // That cannot fill their shares.
} OrbTally;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_ORB_TYPES_H
