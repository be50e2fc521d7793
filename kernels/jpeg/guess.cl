// Guesses the decoder's state at each cut, by decoding up to it from a little way before. Each
// guess is a node, and has a work-item. There is one for each block of the MCU, since the place in
// the MCU is what synchronises slowly.

KERNEL(kJpegTeam)
void jpeg_guess(BATCH_PARAMETERS, __global ushort* restrict states,
                __global JpegVerdict* restrict verdicts) {
  __local uint4 huffman[HUFFMAN_VECTORS(kHuffmanTables)];
  const uint image = row_of_tile(rows, row_count);
  const JpegRow row = rows[image];
  const Jpeg jpeg = open_jpeg(staged, row);
  load_huffman(&jpeg, kHuffmanTables, huffman);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint rank = get_local_id(0), tile_nodes = jpeg.tile_pieces * jpeg.guesses;
  const uint node = (get_group_id(0) - row.first_tile) * tile_nodes + rank;
  if (rank >= tile_nodes || node >= jpeg.nodes) return;
  if (node == 0) verdicts[image] = (JpegVerdict){kJpegSound, kJpegSound};

  const JpegCut cut = jpeg.cuts[node / jpeg.guesses];
  uint state = 0;
  if (cut.blocks == kSoftCut) {
    Cursor cursor = cursor_at(&jpeg, sub_sat(cut.bit, (uint)kJpegLeadBits), 0);
    cursor.block = node % jpeg.guesses;
    while (cursor.bit < cut.bit) next_symbol(&jpeg, huffman, &cursor);
    state = state_of(&cursor, cut.bit);
  }
  states[(size_t)row.first_tile * kJpegTeam + node] = state;
}
