// What the kernels of a search share: a team's part of it, and the layout of a set.

// The elements of one team hold a panel of rows.
#if GPU_SHAPE
#define ITEMS kMatchItems
#else
#define ITEMS 1
#endif
#define PANEL_ROWS (ITEMS * OWN_ELEMENTS)

INLINE int padded_rows(int rows) {
  return (rows + kMatchPadRows - 1) / kMatchPadRows * kMatchPadRows;
}

// A set lies in panels, each of which holds its rows' first words, then their second, and so on.
INLINE size_t first_word_of(int row, int words) {
  return (size_t)(row / PANEL_ROWS) * words * PANEL_ROWS + row % PANEL_ROWS;
}

// Some seekers of one pair, and the slice of the other set that they search.
typedef struct {
  int pair;
  int first_seeker;
  int seekers;  // Of the whole pair.
  ulong seekers_at;
  ulong searched_at;
  int searched_rows;
  int first_searched;
  int end_searched;
  size_t results_at;  // In `by_slice`, of the pair's first seeker.
} Part;

// Neighbouring teams search the same slice, and so share it in the cache. A team that has nothing
// to do gets `first_seeker` >= `seekers`.
INLINE Part find_part(MatchPass pass, __global const MatchPair* pairs,
                      __global const int* pick_counts, int team_rows) {
  const uint team = get_global_id(0) / ITEMS, teams_a_slice = pass.seeker_rows / team_rows;
  const uint slice = team / teams_a_slice % pass.slices,
             number = team / teams_a_slice / pass.slices;
  Part part = {number, team % teams_a_slice * team_rows};
  if (number >= pass.pairs) return part;
  const MatchPair pair = pairs[number];
  part.seekers = pass.backward ? pick_counts[number] : pair.query_rows;
  part.seekers_at = pass.backward ? pair.train_at : pair.query_at;
  part.searched_at = pass.backward ? pair.query_at : pair.train_at;
  part.searched_rows = pass.backward ? pair.query_rows : pair.train_rows;
  part.first_searched = min((int)slice * pass.slice_rows, padded_rows(part.searched_rows));
  part.end_searched =
      part.first_searched + min(pass.slice_rows, part.searched_rows - part.first_searched);
  part.results_at = (size_t)(number * pass.slices + slice) * pass.seeker_rows;
  return part;
}

// Among equally near rows the first wins.
INLINE bool is_nearer(int sum, int row, int other_sum, int other_row) {
  return sum < other_sum || (sum == other_sum && row < other_row);
}

// Of `a` and `b` together.
INLINE Nearest nearest_of_both(Nearest a, Nearest b) {
  const bool b_wins = is_nearer(b.sum, b.row, a.sum, a.row);
  const int loser_row = b_wins ? a.row : b.row, loser_sum = max(a.sum, b.sum);
  const int next_row = b_wins ? b.second_row : a.second_row,
            next_sum = b_wins ? b.second_sum : a.second_sum;
  const Nearest both = {b_wins ? b.row : a.row, min(a.sum, b.sum),
                        is_nearer(loser_sum, loser_row, next_sum, next_row) ? loser_row : next_row,
                        min(loser_sum, next_sum)};
  return both;
}
