// How well a model fits a pair's matches.

// A pair's matches, as the kernels walk them.
typedef struct {
  __global const Matches* blocks;
  int count;
  int block_count;
  Tolerance tolerance;
} Pair;

INLINE Pair pair_of(__global const ModelSearch* search, __global const Matches* matches) {
  return (Pair){matches + search->first_block, search->matches,
                (search->matches + OWN_ELEMENTS - 1) / OWN_ELEMENTS, search->tolerance};
}

// Tukey's biweight: a match scores the cube of its closeness, and weighs the square in a refit.
// That prefers a model whose inliers fit well to one that only has many. NaN scores nothing.
INLINE floatn closeness(floatn error) { return LARGER(1 - error, (floatn)0); }
INLINE floatn score_of(floatn error) {
  return closeness(error) * closeness(error) * closeness(error);
}

INLINE float sum_of_elements(floatn values) {
  const FloatElements elements = {values};
  float sum = 0;
  FOR_EACH(i, 0, OWN_ELEMENTS) sum += elements.at[i];
  return sum;
}

// By one work-item. Those of a team read the same match at the same time.
INLINE float score_alone(Matrix model, Pair pair) {
  floatn sum = 0;
#pragma unroll 4
  for (int i = 0; i < pair.block_count; ++i)
    sum += score_of(squared_error(model, pair.blocks[i], pair.tolerance));
  return sum_of_elements(sum);
}
