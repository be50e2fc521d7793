// Finds each query row's two nearest train rows, by comparing it with all of them.
//
// A lane owns MATCH_QUERIES query rows and walks one slice of the train rows, MATCH_TRAINS at a
// time, with the sums of that tile in registers. Lanes that run in step read the same train words,
// so there is no local memory, and nothing to reduce across lanes. A row's sum is added up word by
// word wherever it lies, so equal rows get equal sums, even of floats.

#if GPU_SHAPE
#define ITEMS kMatchItems
#else
#define ITEMS 1
#endif
#define PANEL_ROWS (MATCH_QUERIES * ITEMS * OWN_LANES)

enum { kBytes, kFloats, kBits };

// One word of each train row of a tile. The alignment lets a GPU load four at once.
typedef struct __attribute__((aligned(16))) {
  int at[MATCH_TRAINS];
} TrainWords;

// Lays `count` rows out for the search: in panels of `panel_rows`, each of which holds its rows'
// first words, then their second, and so on. Zeros fill the last word and the last panel. The rows
// are those from `first` on, of `picks` or, if that is null, of the set. One work-item a row.
KERNEL(GROUP_SIZE)
void match_pack(__global const uchar* restrict set, __global const int* restrict picks, int first,
                int count, int row_bytes, int word_bytes, int panel_rows,
                __global uint* restrict packed) {
  const int i = get_global_id(0), panel = i / panel_rows;
  if (panel * panel_rows >= count) return;
  const int words = (row_bytes + word_bytes - 1) / word_bytes;
  packed += panel * panel_rows * words + i % panel_rows;
  if (i >= count) {
    for (int w = 0; w < words; ++w) packed[w * panel_rows] = 0;
    return;
  }
  __global const uchar* row = set + (size_t)(picks ? picks[first + i] : first + i) * row_bytes;
  if (word_bytes == 4 && row_bytes % 4 == 0) {
    for (int w = 0; w < words; ++w) packed[w * panel_rows] = ((__global const uint*)row)[w];
    return;
  }
  const int spacing = 32 / word_bytes;
  for (int w = 0, at = 0; w < words; ++w) {
    uint word = 0;
    for (int shift = 0; shift < 32 && at < row_bytes; shift += spacing) {
      word |= (uint)row[at++] << shift;
    }
    packed[w * panel_rows] = word;
  }
}

INLINE intn add_word(int metric, intn sum, intn a, intn b) {
  if (metric == kBytes) return add_byte_squares(sum, a, b);
  if (metric == kBits) return add_differing_bits(sum, a, b);
  const floatn gap = as_floatn(a) - as_floatn(b);
  return as_intn(gap * gap + as_floatn(sum));
}

#define FOR_TILE(q, t)                                     \
  _Pragma("unroll") for (int t = 0; t < MATCH_TRAINS; ++t) \
      _Pragma("unroll") for (int q = 0; q < MATCH_QUERIES; ++q)

INLINE void search(int metric, __global const intn* queries, int query_count,
                   __global const TrainWords* trains, int train_count, int words, int slices,
                   int slice_rows, __global Nearest* by_slice) {
  const int team = get_global_id(0) / ITEMS, item = get_global_id(0) % ITEMS;
  const int panel = team / slices, slice = team % slices;
  if (panel * PANEL_ROWS >= query_count) return;
  queries += panel * words * MATCH_QUERIES * ITEMS + item;

  intn row[MATCH_QUERIES], best[MATCH_QUERIES], second[MATCH_QUERIES];
#pragma unroll
  for (int q = 0; q < MATCH_QUERIES; ++q) row[q] = best[q] = second[q] = kNoSum;

  const int end = min(train_count, (slice + 1) * slice_rows);
  for (int first = slice * slice_rows; first < end; first += MATCH_TRAINS) {
    __global const TrainWords* tile = trains + first / MATCH_TRAINS * words;
    intn sums[MATCH_QUERIES][MATCH_TRAINS];
    FOR_TILE(q, t) sums[q][t] = 0;
    for (int w = 0; w < words; ++w) {
      const TrainWords train = tile[w];
      __global const intn* query = queries + w * MATCH_QUERIES * ITEMS;
      FOR_TILE(q, t) sums[q][t] = add_word(metric, sums[q][t], query[q * ITEMS], train.at[t]);
    }
    FOR_TILE(q, t) {
      const intn sum = sums[q][t] | (first + t < end ? 0 : kNoSum);
      const intn loser = LARGER_INT(best[q], sum);
      second[q] = SMALLER_INT(second[q], loser);
      row[q] = sum < best[q] ? (intn)(first + t) : row[q];
      best[q] = SMALLER_INT(best[q], sum);
    }
  }

#pragma unroll
  for (int q = 0; q < MATCH_QUERIES; ++q) {
    const IntLanes rows = {row[q]}, bests = {best[q]}, seconds = {second[q]};
    for (int lane = 0; lane < OWN_LANES; ++lane) {
      const int query = panel * PANEL_ROWS + (q * ITEMS + item) * OWN_LANES + lane;
      const Nearest nearest = {rows.at[lane], bests.at[lane], seconds.at[lane]};
      if (query < query_count) by_slice[slice * query_count + query] = nearest;
    }
  }
}

#define SEARCH_KERNEL(name, metric)                                                             \
  KERNEL(TEAM_SIZE)                                                                             \
  void name(__global const intn* restrict queries, int query_count,                             \
            __global const TrainWords* restrict trains, int train_count, int words, int slices, \
            int slice_rows, __global Nearest* restrict by_slice) {                              \
    search(metric, queries, query_count, trains, train_count, words, slices, slice_rows,        \
           by_slice);                                                                           \
  }
SEARCH_KERNEL(match_bytes, kBytes)
SEARCH_KERNEL(match_floats, kFloats)
SEARCH_KERNEL(match_bits, kBits)

// Folds a block's slices, in order, into what the train rows before `first_train` gave, so that the
// first of equally near rows stays. One work-item a query row.
KERNEL(GROUP_SIZE)
void match_fold(__global const Nearest* restrict by_slice, int slices, int first_query,
                int query_count, int first_train, __global Nearest* restrict nearest) {
  const int i = get_global_id(0);
  if (i >= query_count) return;
  Nearest all = {0, kNoSum, kNoSum};
  if (first_train > 0) all = nearest[first_query + i];
  for (int slice = 0; slice < slices; ++slice) {
    const Nearest part = by_slice[slice * query_count + i];
    all.second_sum = min(min(all.second_sum, part.second_sum), max(all.sum, part.sum));
    all.row = part.sum < all.sum ? first_train + part.row : all.row;
    all.sum = min(all.sum, part.sum);
  }
  nearest[first_query + i] = all;
}
