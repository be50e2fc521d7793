// The search of match_bytes on NVIDIA's matrix units, for rows of up to 128 bytes.
//
// A warp keeps its seekers in registers, and multiplies them with eight rows at a time. Four
// neighbouring work-items share a row's bytes, in an order that is free since both sides have the
// same. A row's key is |b|^2 - 2 a.b above its place in a block, so that min and max find the two
// nearest and break ties. It fits 32 bits, since 128 * 255^2 is under 2^23.

#define PLACE_BITS 8
#define NO_ROW ((1 << 23) - 1)  // The norm of a row that only fills a set up.
#define OWN_SEEKERS (kMatrixTeamRows / 8)
#define FOR_OWN(q) _Pragma("unroll") for (int q = 0; q < OWN_SEEKERS; ++q)

// A set is its rows, each filled up with zeros, and then their keys without the product. One
// work-item a row.
KERNEL(GROUP_SIZE)
void match_pack_matrix(__global const uchar* restrict set, int rows, int row_bytes,
                       __global uint* restrict sets, ulong at) {
  const int i = get_global_id(0);
  if (i >= padded_rows(rows)) return;
  __global const uchar* row = set + (size_t)i * row_bytes;
  uint norm = i < rows ? 0 : NO_ROW;
  for (int w = 0; w < kMatrixWords; ++w) {
    uint word = 0;
    for (int next = 4 * w; i < rows && next < min(4 * w + 4, row_bytes); ++next) {
      word |= (uint)row[next] << 8 * (next % 4);
      norm += row[next] * row[next];
    }
    sets[at + (size_t)i * kMatrixWords + w] = word;
  }
  // A work-item sees two rows of every eight.
  const uint place = i % kMatrixBlockRows / 8 * 2 + i % 2;
  sets[at + (size_t)padded_rows(rows) * kMatrixWords + i] = norm << PLACE_BITS | place;
}

// Adds the products of 32 bytes, for two seekers and two rows.
INLINE int4 multiply(int4 sums, uint2 upper, uint2 lower, uint2 other) {
  int s0 = sums.x, s1 = sums.y, s2 = sums.z, s3 = sums.w;
  __asm__(
      "mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},"
      "{%0,%1,%2,%3};"
      : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(other.x), "r"(other.y));
  return (int4)(s0, s1, s2, s3);
}

INLINE int from_neighbour(int value, int distance) {
  int theirs;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                   : "=r"(theirs)
                   : "r"(value), "r"(distance));
  return theirs;
}

// Keeps the two lowest keys.
INLINE int2 with_keys(int2 lowest, int2 bases, int2 products) {
  const int2 keys = as_int2(as_uint2(bases) - as_uint2(products) * (2u << PLACE_BITS));
  const int low = min(keys.x, keys.y);
  return (int2)(min(lowest.x, low), min(min(lowest.y, max(keys.x, keys.y)), max(lowest.x, low)));
}

INLINE int row_of_key(int key, int block, int quarter) {
  const int place = key & ((1 << PLACE_BITS) - 1);
  return block + place / 2 * 8 + 2 * quarter + place % 2;
}

INLINE void search(bool second_rows, MatchPass pass, __global const MatchPair* pairs,
                   __global const int* sets, __global const int* pick_counts,
                   __global const int* picks, __global Nearest* by_slice) {
  const Part part = find_part(pass, pairs, pick_counts, kMatrixTeamRows);
  if (part.first_seeker >= part.seekers) return;
  const int line = get_local_id(0) % ITEMS / 4, quarter = get_local_id(0) % 4;
  const int own_rows = pass.backward ? pairs[part.pair].train_rows : part.seekers;
  __global const int* own_keys =
      sets + part.seekers_at + (size_t)padded_rows(own_rows) * kMatrixWords;
  __global const int* keys =
      sets + part.searched_at + (size_t)padded_rows(part.searched_rows) * kMatrixWords;

  uint4 seekers[OWN_SEEKERS][2];
  int norms[OWN_SEEKERS];
  Nearest nearest[OWN_SEEKERS];
  FOR_OWN(q) {
    const int seeker = min(part.first_seeker + 8 * q + line, part.seekers - 1);
    const int row = pass.backward ? picks[(size_t)part.pair * pass.seeker_rows + seeker] : seeker;
    __global const uint4* bytes =
        (__global const uint4*)(sets + part.seekers_at) + (size_t)row * 8 + quarter;
    seekers[q][0] = bytes[0], seekers[q][1] = bytes[4];
    norms[q] = own_keys[row] >> PLACE_BITS;
    nearest[q].row = nearest[q].second_row = kNoSum,
    nearest[q].sum = nearest[q].second_sum = NO_ROW;
  }

  for (int block = part.first_searched; block < part.end_searched; block += kMatrixBlockRows) {
    int2 lowest[OWN_SEEKERS];
    FOR_OWN(q) lowest[q] = INT_MAX;
    __global const uint4* bytes =
        (__global const uint4*)(sets + part.searched_at) + (size_t)(block + line) * 8 + quarter;
    __global const int2* bases = (__global const int2*)(keys + block) + quarter;
    const int steps = padded_rows(min((int)kMatrixBlockRows, part.end_searched - block)) / 8;
#pragma unroll 2
    for (int step = 0; step < steps; ++step) {
      const uint4 front = bytes[64 * step], back = bytes[64 * step + 4];
      const int2 base = bases[4 * step];
#pragma unroll
      for (int q = 0; q < OWN_SEEKERS; q += 2) {
        int4 products = multiply((int4)0, seekers[q][0].lo, seekers[q + 1][0].lo, front.lo);
        products = multiply(products, seekers[q][0].hi, seekers[q + 1][0].hi, front.hi);
        products = multiply(products, seekers[q][1].lo, seekers[q + 1][1].lo, back.lo);
        products = multiply(products, seekers[q][1].hi, seekers[q + 1][1].hi, back.hi);
        lowest[q] = with_keys(lowest[q], base, products.lo);
        lowest[q + 1] = with_keys(lowest[q + 1], base, products.hi);
      }
    }
    FOR_OWN(q) {
      const Nearest found = {row_of_key(lowest[q].x, block, quarter), lowest[q].x >> PLACE_BITS,
                             row_of_key(lowest[q].y, block, quarter), lowest[q].y >> PLACE_BITS};
      nearest[q] = nearest_of_both(nearest[q], found);
    }
  }

  FOR_OWN(q) {
    Nearest all = nearest[q];
    for (int distance = 1; distance < 4; distance *= 2) {
      const Nearest theirs = {from_neighbour(all.row, distance), from_neighbour(all.sum, distance),
                              second_rows ? from_neighbour(all.second_row, distance) : 0,
                              from_neighbour(all.second_sum, distance)};
      all = nearest_of_both(all, theirs);
    }
    all.sum = all.sum == NO_ROW ? kNoSum : all.sum + norms[q];
    all.second_sum = all.second_sum == NO_ROW ? kNoSum : all.second_sum + norms[q];
    if (!second_rows) all.second_row = 0;
    if (quarter == 0) by_slice[part.results_at + part.first_seeker + 8 * q + line] = all;
  }
}

// Second rows take registers, which the usual search cannot spare.
#define SEARCH_KERNEL(name, second_rows)                                                 \
  KERNEL(TEAM_SIZE)                                                                      \
  void name(MatchPass pass, __global const MatchPair* restrict pairs,                    \
            __global const int* restrict sets, __global const int* restrict pick_counts, \
            __global const int* restrict picks, __global Nearest* restrict by_slice) {   \
    search(second_rows, pass, pairs, sets, pick_counts, picks, by_slice);                \
  }
SEARCH_KERNEL(match_matrix, false)
SEARCH_KERNEL(match_matrix_seconds, true)
