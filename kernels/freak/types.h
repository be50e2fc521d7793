// What FREAK's host code and kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_FREAK_TYPES_H
#define FOVEA_KERNELS_FREAK_TYPES_H

#ifdef __cplusplus
namespace fovea::kernels {
#endif

enum {
  kFreakPoints = 43,
  kFreakScales = 64,
  kFreakTurns = 256,
  kFreakOrientationPairs = 45,
  kFreakDescriptorBytes = 64,
  kFreakSmallestSize = 7,  // The keypoint size of scale 0.
  kFreakFixedSize = 21,    // What every size counts as when scale is not normalised.
};

// A point's offset from the keypoint. The table of them is by scale, turn and point.
typedef struct {
  float x;
  float y;
} FreakOffset;

typedef struct {
  int first;
  int second;
  int weight_x;
  int weight_y;
} FreakOrientationPair;

// The rest of the pattern.
typedef struct {
  // For each byte of a descriptor, the two points of each bit, from the least significant.
  unsigned char bit_points[kFreakDescriptorBytes][16];
  FreakOrientationPair orientation_pairs[kFreakOrientationPairs];
  float half_widths[kFreakScales][kFreakPoints];
  int reaches[kFreakScales];  // How far the pattern extends from its keypoint.
} FreakPattern;

typedef struct {
  float scales_per_octave;
  int normalize_scale;
  int normalize_orientation;
  int signed_angles;
  int detect_only;
} FreakSettings;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_FREAK_TYPES_H
