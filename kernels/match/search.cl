// Finds each seeker's two nearest rows in a slice of the other set, by comparing it with all of
// them.
//
// A SIMD element owns MATCH_QUERIES seekers and walks the slice MATCH_TRAINS rows at a time, with
// the sums of that tile in registers. Elements that run in step read the same words, so there is no
// local memory, and nothing to reduce across elements. A row's sum is added up word by word
// wherever it lies, so equal rows get equal sums, even of floats. For bytes |a - b|^2 = |a|^2 +
// |b|^2 - 2 a.b, which is exact.

// One word of each row of a tile. The alignment lets a GPU load four at once.
typedef struct __attribute__((aligned(16))) {
  int at[MATCH_TRAINS];
} TileWords;
#define TILES_A_PANEL (PANEL_ROWS / MATCH_TRAINS)

INLINE intn add_word(int metric, intn sum, intn a, intn b) {
  if (metric == kMatchBytes) return add_byte_products(sum, a, b);
  if (metric == kMatchBits) return add_differing_bits(sum, a, b);
  if (metric == kMatchCells) {
    return add_differing_bits(sum, ((a ^ b) | (a ^ b) >> 1) & 0x55555555, (intn)0);
  }
  const floatn gap = as_floatn(a) - as_floatn(b);
  return as_intn(gap * gap + as_floatn(sum));
}

typedef struct {
  intn row, sum, second_row, second_sum;
} NearestElements;

// Rows come in their order, so an equal one does not displace an earlier one.
INLINE void consider(NearestElements* own, int row, intn sum, bool second_rows) {
  const intn loser = LARGER_INT(own->sum, sum);
  if (second_rows) {
    own->second_row = sum < own->sum          ? own->row
                      : sum < own->second_sum ? (intn)row
                                              : own->second_row;
  }
  own->second_sum = SMALLER_INT(own->second_sum, loser);
  own->row = sum < own->sum ? (intn)row : own->row;
  own->sum = SMALLER_INT(own->sum, sum);
}

#define FOR_SEEKERS(q) _Pragma("unroll") for (int q = 0; q < MATCH_QUERIES; ++q)
#define FOR_TILE(q, t) _Pragma("unroll") for (int t = 0; t < MATCH_TRAINS; ++t) FOR_SEEKERS(q)

INLINE void search(int metric, MatchPass pass, __global const MatchPair* pairs,
                   __global const int* sets, __global const int* pick_counts,
                   __global const int* gathered, __global Nearest* by_slice) {
  const Part part = find_part(pass, pairs, pick_counts, MATCH_QUERIES * PANEL_ROWS);
  if (part.first_seeker >= part.seekers) return;
  const int item = get_global_id(0) % ITEMS, words = pass.words - (metric == kMatchBytes);
  __global const int* own = pass.backward
                                ? gathered + (size_t)part.pair * pass.seeker_rows * pass.words
                                : sets + part.seekers_at;
  __global const intn* seekers[MATCH_QUERIES];
  NearestElements nearest[MATCH_QUERIES];
  FOR_SEEKERS(q) {
    const int first = part.first_seeker + q * PANEL_ROWS;  // Panels past the last repeat the first.
    seekers[q] =
        (__global const intn*)(own + first_word_of(first < part.seekers ? first : 0, pass.words)) +
        item;
    nearest[q].row = nearest[q].sum = nearest[q].second_row = nearest[q].second_sum = kNoSum;
  }

  for (int first = part.first_searched; first < part.end_searched; first += MATCH_TRAINS) {
    __global const TileWords* tile =
        (__global const TileWords*)(sets + part.searched_at + first_word_of(first, pass.words));
    intn sums[MATCH_QUERIES][MATCH_TRAINS];
    FOR_TILE(q, t) sums[q][t] = 0;
    for (int w = 0; w < words; ++w) {
      const TileWords other = tile[w * TILES_A_PANEL];
      FOR_TILE(q, t) sums[q][t] = add_word(metric, sums[q][t], seekers[q][w * ITEMS], other.at[t]);
    }
    if (metric == kMatchBytes) {
      const TileWords norms = tile[words * TILES_A_PANEL];
      FOR_TILE(q, t) sums[q][t] = seekers[q][words * ITEMS] + norms.at[t] - 2 * sums[q][t];
    }
    if (first + MATCH_TRAINS > part.end_searched) {
      FOR_TILE(q, t) sums[q][t] |= first + t < part.end_searched ? 0 : kNoSum;
    }
    if (pass.second_rows) {
      FOR_TILE(q, t) consider(&nearest[q], first + t, sums[q][t], true);
    } else {
      FOR_TILE(q, t) consider(&nearest[q], first + t, sums[q][t], false);
    }
  }

  FOR_SEEKERS(q) {
    const IntElements rows = {nearest[q].row}, sums = {nearest[q].sum};
    const IntElements second_rows = {nearest[q].second_row}, second_sums = {nearest[q].second_sum};
    for (int element = 0; element < OWN_ELEMENTS; ++element) {
      const Nearest found = {rows.at[element], sums.at[element], second_rows.at[element],
                             second_sums.at[element]};
      by_slice[part.results_at + part.first_seeker + q * PANEL_ROWS + item * OWN_ELEMENTS +
               element] = found;
    }
  }
}

#define SEARCH_KERNEL(name, metric)                                                       \
  KERNEL(TEAM_SIZE)                                                                       \
  void name(MatchPass pass, __global const MatchPair* restrict pairs,                     \
            __global const int* restrict sets, __global const int* restrict pick_counts,  \
            __global const int* restrict gathered, __global Nearest* restrict by_slice) { \
    search(metric, pass, pairs, sets, pick_counts, gathered, by_slice);                   \
  }
SEARCH_KERNEL(match_bytes, kMatchBytes)
SEARCH_KERNEL(match_floats, kMatchFloats)
SEARCH_KERNEL(match_bits, kMatchBits)
SEARCH_KERNEL(match_cells, kMatchCells)
