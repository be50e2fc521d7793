// The ratio test and the mutual check. One work-item a seeker, which first folds its slices.

INLINE Nearest fold_slices(MatchPass pass, __global const Nearest* by_slice, uint pair,
                           int seeker) {
  by_slice += (size_t)pair * pass.slices * pass.seeker_rows + seeker;
  Nearest all = *by_slice;
  for (int slice = 1; slice < pass.slices; ++slice) {
    all = nearest_of_both(all, by_slice[(size_t)slice * pass.seeker_rows]);
  }
  return all;
}

// Keeps the query rows whose sum is at most `sum_ratio` times their second's. That errs towards
// keeping them, since only the host's square roots are sure to be rounded as OpenCV's are.
//
// With `picks` a kept row waits, complemented, for its train row to confirm it, and each such train
// row is picked once. Their order varies from run to run, and changes no result.
KERNEL(GROUP_SIZE)
void match_test_ratio(MatchPass pass, __global const MatchPair* restrict pairs,
                      __global const Nearest* restrict by_slice, int metric, float sum_ratio,
                      int most_train_rows, int pick_rows, __global int* pick_counts,
                      __global int* restrict picks, __global Candidate* restrict candidates,
                      __global int2* restrict seconds) {
  const uint pair = get_global_id(0) / pass.seeker_rows;
  const int query = get_global_id(0) % pass.seeker_rows;
  if (pair >= pass.pairs || query >= pairs[pair].query_rows) return;
  Nearest own = fold_slices(pass, by_slice, pair, query);
  const float2 sums = metric == kMatchFloats ? (float2)(as_float(own.sum), as_float(own.second_sum))
                                             : (float2)(own.sum, own.second_sum);
  if (sum_ratio != 0 && (own.second_sum == kNoSum || sums.x > sum_ratio * sums.y + FLT_MIN)) {
    own.row = INT_MIN;
  } else if (picks) {
    // A flag for each train row follows the counts.
    __global int* picked = pick_counts + pass.pairs + (size_t)pair * most_train_rows + own.row;
    if (atomic_xchg(picked, 1) == 0)
      picks[(size_t)pair * pick_rows + atomic_inc(pick_counts + pair)] = own.row;
    own.row = ~own.row;
  }
  const Candidate candidate = {own.row, own.sum, own.second_sum};
  candidates[get_global_id(0)] = candidate;
  if (pass.second_rows) seconds[get_global_id(0)] = (int2)(own.second_row, own.second_sum);
}

// Each picked train row confirms its own nearest query row, if that is waiting for it. With
// `two_way_ratio` its own second may be the closer rival, and if it has none there is no match.
KERNEL(GROUP_SIZE)
void match_test_mutual(MatchPass pass, __global const Nearest* restrict by_slice,
                       __global const int* restrict pick_counts, __global const int* restrict picks,
                       int query_rows, int two_way_ratio, __global Candidate* candidates) {
  const uint pair = get_global_id(0) / pass.seeker_rows;
  const int pick = get_global_id(0) % pass.seeker_rows;
  if (pair >= pass.pairs || pick >= pick_counts[pair]) return;
  const int train = picks[get_global_id(0)];
  const Nearest back = fold_slices(pass, by_slice, pair, pick);
  if (two_way_ratio && back.second_sum == kNoSum) return;
  __global Candidate* own = candidates + (size_t)pair * query_rows + back.row;
  if (atomic_cmpxchg(&own->row, ~train, train) == ~train && two_way_ratio)
    own->rival_sum = min(own->rival_sum, back.second_sum);
}
