// What SURF's host code and kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_SURF_TYPES_H
#define FOVEA_KERNELS_SURF_TYPES_H

#ifdef __cplusplus
namespace fovea::kernels {
#endif

enum {
  kSurfPatchSide = 21,
  kSurfPatchBytes = kSurfPatchSide * kSurfPatchSide,
  kSurfCells = 16,
  // A wider window is sampled this many times across, which bounds the work and keeps sums in 32
  // bits. The default options reach 750.
  kSurfMaxWindowSamples = 2048,
};

// The turned square of the image that a descriptor is made from.
typedef struct {
  float x;  // Of its first sample.
  float y;
  float step_x;  // From one sample to the next along a row; rows step at a right angle to it.
  float step_y;
  int side;    // In samples.
  int inside;  // Whether it stays clear of the image's border.
  // Whether it is sampled a quarter turn on from the keypoint's direction. Its rows then lie nearer
  // to the image's, so that neighbouring samples share cache lines.
  int turned;
} SurfWindow;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_SURF_TYPES_H
