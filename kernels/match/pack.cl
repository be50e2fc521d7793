// Lays sets out in panels for the portable search. One work-item a row.

// Zeros fill a row's last word, and the last panel. Bytes are followed by their squared norm.
KERNEL(GROUP_SIZE)
void match_pack(__global const uchar* restrict set, int rows, int row_bytes, int word_bytes,
                int words, int with_norm, __global uint* restrict sets, ulong at) {
  const int i = get_global_id(0);
  if (i >= padded_rows(rows)) return;
  __global const uchar* row = set + (size_t)i * row_bytes;
  __global uint* packed = sets + at + first_word_of(i, words);
  const int length = i < rows ? row_bytes : 0;
  uint norm = 0;
  for (int w = 0, next = 0; w < words - with_norm; ++w) {
    uint word = 0;
    for (int shift = 0; shift < 32 && next < length; shift += 32 / word_bytes) {
      const uint byte = row[next++];
      word |= byte << shift;
      norm += byte * byte;
    }
    packed[w * PANEL_ROWS] = word;
  }
  if (with_norm) packed[(words - 1) * PANEL_ROWS] = norm;
}

// Copies each pair's picked train rows into panels of their own. The last pick fills the last
// panel.
KERNEL(GROUP_SIZE)
void match_gather(MatchPass pass, __global const MatchPair* restrict pairs,
                  __global const uint* restrict sets, __global const int* restrict pick_counts,
                  __global const int* restrict picks, __global uint* restrict gathered) {
  const uint pair = get_global_id(0) / pass.seeker_rows;
  const int i = get_global_id(0) % pass.seeker_rows;
  if (pair >= pass.pairs || i >= padded_rows(pick_counts[pair])) return;
  const size_t first = (size_t)pair * pass.seeker_rows;
  const int row = picks[first + min(i, pick_counts[pair] - 1)];
  sets += pairs[pair].train_at + first_word_of(row, pass.words);
  gathered += first * pass.words + first_word_of(i, pass.words);
  for (int w = 0; w < pass.words; ++w) gathered[w * PANEL_ROWS] = sets[w * PANEL_ROWS];
}
