// What the host and the matching kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_MATCH_TYPES_H
#define FOVEA_KERNELS_MATCH_TYPES_H

#ifdef __cplusplus
namespace fovea::kernels {
#endif

enum {
  kMatchItems = 32,  // GPU work-items that walk the same train rows in step.
  kNoSum = 0x7FFFFFFF,
};

// A query row's two nearest train rows. A sum is a squared L2 distance or a Hamming distance; that
// of floats is the float's bits, which sort as its value does.
typedef struct {
  int row;
  int sum;
  int second_sum;  // kNoSum if there is no second row.
} Nearest;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_MATCH_TYPES_H
