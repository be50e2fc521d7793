// What SIFT's host code and kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_SIFT_TYPES_H
#define FOVEA_KERNELS_SIFT_TYPES_H

#ifdef __cplusplus
#include "fovea/kernels/common/types.h"
namespace fovea::kernels {
#endif

enum {
  kSiftBorder = 5,     // Extrema keep this far from an octave's edges.
  kSiftMaxDrift = 64,  // Refinement moves a candidate at most this far, which bounds a band's halo.
  kSiftDescriptorLength = 128,
  // Columns that a work-item of the GPU's search for extrema takes. A small octave without marks is
  // spread more thinly.
  kSiftScanColumns = 8,
  kSiftSmallScanColumns = 2,

  // A patch is the descriptor's window of 15 sigmas in 20 samples, with a rim for gradients.
  kSiftPatchSide = 22,
  kSiftPatchStepPercent = 75,  // Of a sigma.
  kSiftMaxElongation = 4,      // The ratio of an affine shape's axes.

  kBlurMaxRadius = 224,  // Of the widest blur that the options allow.
  kBlurTapPadding = 16,  // Zeros on either side of a blur's taps.
  // The GPU has unrolled code for the radii of the default options, which serves any up to these.
  kBlurMaxUnrolledRadius = 13,
  kBlurBaseRadius = 5,
  // Its tile for all other blurs.
  kBlurLoopedColumns = 64,
  kBlurLoopedRows = 4,
};

// An octave's Gaussian levels lie one after another in the pyramid's buffer. Offsets count floats.
// Octaves of no rows end the table, and take the groups that only a larger image has work for.
typedef struct {
  ulong offset;
  uint plane;  // From one level to the next.
  int pitch;   // From one row to the next. A multiple of 32, so vectors may overshoot a row's end.
  int width;
  int height;
  int top;  // The rows that this pass finds and describes keypoints on.
  int bottom;
  uint scan_groups_end;  // The search for extrema: work-groups of this octave and those before it.
  // Where its blurs leave marks (blur_gpu.cl): from one layer's to the next, or 0 if they leave
  // none, and the offset of the first layer's.
  uint marks_plane;
  ulong marks;
} SiftOctave;

// One level to make by blurring another. A launch does several, each with its own work-groups.
typedef struct {
  ulong source;
  ulong target;
  ulong halved;  // Where every second pixel goes to start the next octave, or 0.
  ulong marks;   // Where its marks go, if it is `marking`.
  int marking;
  int halved_pitch;
  int pitch;
  int width;
  int height;
  int top;  // The rows to make.
  int bottom;
  int centre_tap;  // Index into the table of taps.
  int radius;
  int unrolled;  // Whether `radius` is one that the GPU has unrolled code for.
  int tile_width;
  int tile_height;
  int backwards;  // Whether its tiles are taken from the last to the first.
  uint tiles_across;
  uint groups_end;     // Work-groups of this job and those before it in the launch.
  uint launch_groups;  // Of all its image's jobs in the launch.
} BlurJob;

// The options, as kernels want them.
typedef struct {
  int layers;
  int octave_count;  // In a launch for several images, the most that any has.
  int first_octave;  // -1 when upsampled, and otherwise 0.
  float sigma;
  float shift;  // What is taken off OpenCV's coordinates.
  float extremum_threshold;
  float contrast_threshold;
  float edge_threshold;
  int upright;
  int lowe;
  int max_orientations;
  int root;
  int float_descriptors;
} SiftSettings;

// The windows that a descriptor is pooled over, as multiples of the usual one.
typedef struct {
  int sizes;
  float first_scale;
  float scale_step;
} SiftPooling;

// A sample of a difference of Gaussians, in its octave's pixels.
typedef struct {
  int x;
  int y;
  int layer;
  int octave;  // From 0.
} SiftCell;

// A refined extremum that has no orientation yet.
typedef struct {
  SiftCell cell;
  ListedKeypoint keypoint;
} SiftExtremum;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_SIFT_TYPES_H
