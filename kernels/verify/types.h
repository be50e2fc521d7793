// What the host and the RANSAC kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_VERIFY_TYPES_H
#define FOVEA_KERNELS_VERIFY_TYPES_H

#ifdef __cplusplus
#include "fovea/kernels/common/types.h"
namespace fovea::kernels {
#endif

enum {
  kTeamTrials = 64,  // Samples that a team draws in a pass.
  kPasses = 4,       // At most: one of ordinary samples, and then those of inner ones.
};

typedef struct {
  float at[9];  // Row by row.
} Matrix;

typedef struct {
  Matrix matrix;  // Of unit norm.
  float score;    // 0 if there is no model.
} Hypothesis;

// The largest error of an inlier along each coordinate, normalised as that is, and squared.
typedef struct {
  float x1;
  float y1;
  float x2;
  float y2;
} Tolerance;

// One model's search in one pair.
typedef struct {
  uint first_block;  // A block has the x1, y1, x2 and y2 of as many matches as a work-item has
                     // elements.
  int matches;
  Tolerance tolerance;
  int trials;  // How many it needs in all, as far as it knows.
  Hypothesis best;
  float inlier_share;  // Of the matches, under the best.
} ModelSearch;

// One round of every search in a batch.
typedef struct {
  int first_trial;
  int teams;          // For each search.
  float log_failure;  // Of the chance that is allowed, to have drawn no sample of inliers.
  float rival_share;  // A model is of no use with less than this share of its rival's inliers.
} RansacRound;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_VERIFY_TYPES_H
