// A round of RANSAC's trials, for every search of a batch. A work-item draws a sample, solves it
// and scores each solution on all the matches, and a team reports its best.
//
// Where inliers are few, no sample may be free of outliers, but a model that is partly right passes
// close to many true matches. So a team with a promising model then draws inner samples from those
// alone (Chum, Matas and Kittler 2003).
//
// A trial's random numbers follow from its own number, so nothing depends on the order of work, or
// on the other pairs.

// A PCG generator (O'Neill 2014) with 32 bits of state.
INLINE uint next_random(uint* state) {
  *state = *state * 747796405u + 2891336453u;
  const uint word = ((*state >> ((*state >> 28) + 4)) ^ *state) * 277803737u;
  return (word >> 22) ^ word;
}

// Fails if it keeps meeting matches that it cannot use. An inner sample is of matches close to
// `near`.
INLINE bool draw_sample(Pair pair, uint seed, bool inner, Matrix near,
                        Correspondence sample[SAMPLE_SIZE]) {
  const float kLooseError = 4;
  uint state = next_random(&seed);
  int attempts = inner ? 1024 : 64;
  FOR_EACH(i, 0, SAMPLE_SIZE) {
    bool usable = false;
    while (!usable && attempts-- > 0) {
      const uint match = (ulong)next_random(&state) * pair.count >> 32;
      __global const float* at =
          (__global const float*)(pair.blocks + match / OWN_ELEMENTS) + match % OWN_ELEMENTS;
      const Vector from = {at[0], at[OWN_ELEMENTS], 1},
                   to = {at[2 * OWN_ELEMENTS], at[3 * OWN_ELEMENTS], 1};
      sample[i] = (Correspondence){from, to};
      const Matches alone = {(floatn)from.x, (floatn)from.y, (floatn)to.x, (floatn)to.y};
      usable = !inner || first_element(squared_error(near, alone, pair.tolerance)) < kLooseError;
      // Keypoints with several orientations share a position.
      FOR_EACH(j, 0, i) {
        usable &= from.x != sample[j].from.x || from.y != sample[j].from.y;
        usable &= to.x != sample[j].to.x || to.y != sample[j].to.y;
      }
    }
    if (!usable) return false;
  }
  return true;
}

// Every model scores for its own sample. One that explains much of the pair leaves clean samples
// likely enough without inner ones.
INLINE bool is_promising(float score, float last_score, __global const ModelSearch* search) {
  return score - SAMPLE_SIZE > 0.5f * (search->best.score - SAMPLE_SIZE) &&
         score > 1.15f * last_score && score < 0.3f * search->matches;
}

KERNEL(VERIFY_TEAM)
void ransac_draw(RansacRound round, __global const ModelSearch* restrict searches,
                 __global const Matches* restrict matches,
                 __global Hypothesis* restrict candidates) {
  TEAM_MEMORY Hypothesis bests[VERIFY_TEAM];
  __global const ModelSearch* search = searches + get_group_id(0) / round.teams;
  const int team = get_group_id(0) % round.teams;
  const int first_trial = round.first_trial + team * kTeamTrials;
  const int trials = min((int)kTeamTrials, search->trials - first_trial);
  const Pair pair = pair_of(search, matches);

  Hypothesis best = {{{0}}, 0};
  bool promising = trials > 0;
  for (int pass = 0; pass < kPasses && promising; ++pass) {
    const Hypothesis last = best;
    FOR_TEAM(i, trials, VERIFY_TEAM) {
      Correspondence sample[SAMPLE_SIZE];
      if (!draw_sample(pair, (first_trial + i) * kPasses + pass, pass > 0, last.matrix, sample))
        continue;
      Solutions solutions;
      start_solving(sample, &solutions);
      for (Matrix model; next_solution(sample, &solutions, &model);) {
        const float score = score_alone(model, pair);
        if (score > best.score) best = (Hypothesis){model, score};
      }
    }
    bests[TEAM_RANK] = best;
    TEAM_BARRIER();
    int winner = 0;
    for (int i = 1; i < VERIFY_TEAM; ++i)
      winner = bests[i].score > bests[winner].score ? i : winner;
    best = bests[winner];
    promising = is_promising(best.score, last.score, search);
    TEAM_BARRIER();
  }
  if (TEAM_RANK == 0) candidates[get_group_id(0)] = best;
}
