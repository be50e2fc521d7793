// The local optimisation that ends a round, with a team for each search. It refits the round's best
// model to its inliers, and decides how many trials are needed.
//
// A refit is a Gauss-Newton step from the model that it has. Unlike a linear fit from nothing, that
// loses only speed of convergence to single precision, and keeps the matrix valid. Sums are added
// in a fixed order, and every work-item then does the same small solve, so all take the same
// branches.

enum {
  kMostRefits = 10,
  // Sums over the inliers, with g the gradient of a residual r: g g' (its lower half), g r, and
  // then their score and their number.
  kSlopesAt = 45,
  kScoreAt = 54,
  kInliersAt = 55,
  kSums = 56,
};

#define LOWER(i, j) ((i) * ((i) + 1) / 2 + (j))

// Leaves the sums in the first column of `sums`.
INLINE void sum_over_inliers(Matrix model, Pair pair,
                             TEAM_MEMORY float sums[kSums][VERIFY_TEAM + 1]) {
  floatn own[kSums];
  FOR_EACH(i, 0, kSums) own[i] = 0;
  FOR_TEAM(block, pair.block_count, VERIFY_TEAM) {
    const Matches m = pair.blocks[block];
    const floatn error = squared_error(model, m, pair.tolerance);
    own[kScoreAt] += score_of(error);
    own[kInliersAt] += error < 1 ? (floatn)1 : (floatn)0;
    FOR_EACH(term, 0, RESIDUALS) {
      floatn g[9], r = residual(model, m, pair.tolerance, term, g);
      r = error < 1 ? r * closeness(error) : (floatn)0;
      FOR_EACH(i, 0, 9) {
        g[i] = error < 1 ? g[i] * closeness(error) : (floatn)0;
        FOR_EACH(j, 0, i + 1) own[LOWER(i, j)] += g[i] * g[j];
        own[kSlopesAt + i] += g[i] * r;
      }
    }
  }
  TEAM_BARRIER();  // The last sums have been read.
  FOR_EACH(i, 0, kSums) sums[i][TEAM_RANK] = sum_of_elements(own[i]);
  TEAM_BARRIER();
  FOR_TEAM(i, kSums, VERIFY_TEAM) {
    float sum = 0;
    for (int item = 0; item < VERIFY_TEAM; ++item) sum += sums[i][item];
    sums[i][0] = sum;
  }
  TEAM_BARRIER();
}

INLINE Matrix refit(Matrix model, TEAM_MEMORY const float sums[kSums][VERIFY_TEAM + 1]) {
  Matrix directions[9], slopes;
  FOR_EACH(i, 0, 9) slopes.at[i] = sums[kSlopesAt + i][0];
  float normal[45], step[9], trace = 0;
  FOR_EACH(i, 0, 9) {
    directions[i] = tangent(model, i);
    Matrix curvature = {{0}};
    FOR_EACH(j, 0, 9) FOR_EACH(k, 0, 9) {
      curvature.at[j] += sums[j < k ? LOWER(k, j) : LOWER(j, k)][0] * directions[i].at[k];
    }
    FOR_EACH(j, 0, i + 1) normal[LOWER(i, j)] = inner_product(curvature, directions[j]);
    step[i] = -inner_product(slopes, directions[i]);
    trace += normal[LOWER(i, i)];
  }
  // Cholesky's method. The directions are not independent, and a little damping settles that.
  FOR_EACH(i, 0, 9) {
    normal[LOWER(i, i)] += 1e-6f * trace;
    FOR_EACH(j, 0, i + 1) {
      float rest = normal[LOWER(i, j)];
      FOR_EACH(k, 0, j) rest -= normal[LOWER(i, k)] * normal[LOWER(j, k)];
      normal[LOWER(i, j)] = j < i ? rest * normal[LOWER(j, j)] : 1 / sqrt(rest);
    }
    FOR_EACH(j, 0, i) step[i] -= normal[LOWER(i, j)] * step[j];
    step[i] *= normal[LOWER(i, i)];
  }
  FOR_EACH(back, 0, 9) {
    const int i = 8 - back;
    FOR_EACH(j, i + 1, 9) step[i] -= normal[LOWER(j, i)] * step[j];
    step[i] *= normal[LOWER(i, i)];
    model = plus(model, step[i], directions[i]);
  }
  return nearest_model(model);
}

// As COLMAP: three times what the confidence asks for, and at least 100.
INLINE float trials_needed(float inlier_share, float log_failure) {
  float all_inliers = 1;
  FOR_EACH(i, 0, SAMPLE_SIZE) all_inliers *= inlier_share;
  return fmax(100.0f, 3 * log_failure / log1p(-all_inliers));
}

KERNEL(VERIFY_TEAM)
void ransac_optimise(RansacRound round, __global ModelSearch* searches,
                     __global const ModelSearch* rivals, __global const Matches* restrict matches,
                     __global const Hypothesis* restrict candidates) {
  TEAM_MEMORY float sums[kSums][VERIFY_TEAM + 1];  // The extra column spreads rows over banks.
  __global ModelSearch* search = searches + get_group_id(0);
  candidates += get_group_id(0) * round.teams;
  const Pair pair = pair_of(search, matches);
  int winner = 0;
  for (int i = 1; i < round.teams; ++i)
    winner = candidates[i].score > candidates[winner].score ? i : winner;

  Matrix model = candidates[winner].matrix;
  Hypothesis best = {{{0}}, 0};
  float inliers = 0;
  for (int refits = candidates[winner].score > 0 ? kMostRefits : -1; refits >= 0; --refits) {
    sum_over_inliers(model, pair, sums);
    const float score = sums[kScoreAt][0];
    if (!(score > 1.0001f * best.score)) refits = 0;
    if (score > best.score) {
      best = (Hypothesis){model, score};
      inliers = sums[kInliersAt][0];
    }
    if (refits > 0) model = refit(model, sums);
  }

  if (TEAM_RANK == 0) {
    if (best.score > search->best.score) {
      search->best = best;
      search->inlier_share = inliers / pair.count;
    }
    const float sought_share =
        fmax(search->inlier_share, round.rival_share * rivals[get_group_id(0)].inlier_share);
    if (sought_share > 0)
      search->trials = fmin(search->trials, trials_needed(sought_share, round.log_failure));
  }
}
