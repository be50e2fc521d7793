// What the host and the matching kernels must agree on. This file is both C++ and OpenCL C.
#ifndef FOVEA_KERNELS_MATCH_TYPES_H
#define FOVEA_KERNELS_MATCH_TYPES_H

#ifdef __cplusplus
#include "fovea/kernels/common/types.h"
namespace fovea::kernels {
#endif

enum {
  kMatchItems = 32,    // GPU work-items that walk the same rows in step.
  kMatchPadRows = 32,  // A set on the device has a multiple of this many rows.
  kNoSum = 0x7FFFFFFF,

  // On matrix units a row has this many words, a team seeks for this many rows, and a slice is a
  // whole number of blocks.
  kMatrixWords = 32,
  kMatrixTeamRows = 64,
  kMatrixBlockRows = 512,
};

// How rows are compared: by L2 of bytes or of floats, or by Hamming distance.
enum { kMatchBytes, kMatchFloats, kMatchBits, kMatchCells };

// A row's two nearest in the other set. A sum is a squared L2 distance or a Hamming distance; that
// of floats is the float's bits, which sort as its value does.
typedef struct __attribute__((aligned(16))) {
  int row;
  int sum;
  int second_row;  // Only from a pass that has `second_rows`.
  int second_sum;  // kNoSum if there is no second row.
} Nearest;

// What the device makes of a query row.
typedef struct {
  int row;  // Negative if it is no match.
  int sum;
  int rival_sum;  // For the ratio test: the second's, or with both ways the lesser of two.
} Candidate;

// Two sets in the buffer that holds them all. Offsets count words.
typedef struct {
  ulong query_at;
  ulong train_at;
  int query_rows;
  int train_rows;
} MatchPair;

// A search through all pairs of a batch. Forwards, query rows seek among the train rows. Backwards,
// the train rows that were picked seek among the query rows.
typedef struct {
  int backward;
  int second_rows;  // Whether to find out which row is the second, as well as its sum.
  int pairs;
  int words;        // Of a row. Bytes have one more, for their squared norm.
  int seeker_rows;  // Room for each pair's seekers, which is a whole number of teams.
  int slices;       // Parts of the other set that are searched side by side.
  int slice_rows;
} MatchPass;

#ifdef __cplusplus
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_MATCH_TYPES_H
