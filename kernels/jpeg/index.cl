// Judges each link of the true path, and decodes it once more to note where its luma blocks start.
// A work-group a tile, and a work-item a piece. If the scan is sound, every block is noted once.

// Like libjpeg, it passes over whatever follows the image's last block.
INLINE uint fault_of(const Jpeg* jpeg, uint piece, JpegPlace from, JpegLink link, JpegCut to) {
  const uint reached = from.blocks + (link.blocks & ((1 << FAULT_SHIFT) - 1));
  if (reached >= jpeg->scan.blocks)
    return piece >= jpeg->scan.last_interval_piece ? kJpegSound : kJpegDamaged;
  if (to.blocks != kSoftCut && reached != to.blocks) return kJpegDamaged;
  return link.blocks >> FAULT_SHIFT;
}

KERNEL(kJpegTeam)
void jpeg_index(BATCH_PARAMETERS, __global const ushort* restrict states,
                __global const JpegLink* restrict links, __global const JpegPlace* restrict entries,
                __global JpegBlock* restrict blocks, __global JpegVerdict* restrict verdicts) {
  __local uint4 huffman[HUFFMAN_VECTORS(kHuffmanTables)];
  __local JpegLink tile_links[kJpegTeam];
  const uint image = row_of_tile(rows, row_count);
  const JpegRow row = rows[image];
  const Jpeg jpeg = open_jpeg(staged, row);
  const size_t offset = (size_t)row.first_tile * kJpegTeam;
  const uint rank = get_local_id(0);
  const uint first_piece = (get_group_id(0) - row.first_tile) * jpeg.tile_pieces;
  const uint first = first_piece * jpeg.guesses, piece = first_piece + rank;
  tile_links[rank] = links[offset + min(first + rank, jpeg.nodes - 1)];
  load_huffman(&jpeg, kHuffmanTables, huffman);
  barrier(CLK_LOCAL_MEM_FENCE);

  if (rank >= jpeg.tile_pieces || piece >= jpeg.scan.pieces) return;
  JpegPlace place = entries[get_group_id(0)];
  while (place.node < piece * jpeg.guesses)
    place = follow_link(place, tile_links[place.node - first]);
  const bool passed_over = place.node >= (piece + 1) * jpeg.guesses;
  if (passed_over || place.blocks >= jpeg.scan.blocks) return;

  const JpegLink link = tile_links[place.node - first];
  const JpegCut to = jpeg.cuts[(place.node + link.nodes) / jpeg.guesses];
  const uint fault = fault_of(&jpeg, piece, place, link, to);
  if (fault != kJpegSound) {
    atomic_max(&verdicts[image].scan, fault);
    return;
  }

  const uint end_block = min(to.blocks, jpeg.scan.blocks);
  Cursor cursor = cursor_at(&jpeg, jpeg.cuts[piece].bit, states[offset + place.node]);
  while (cursor.bit < to.bit && place.blocks < end_block) {
    const bool is_dc = at_luma_dc(&jpeg, &cursor);
    if (is_dc) blocks[row.first_block + place.blocks] = (JpegBlock){cursor.bit, place.dc};
    const Symbol symbol = next_symbol(&jpeg, huffman, &cursor);
    place.dc += is_dc ? symbol.value : 0;
    place.blocks += cursor.zigzag == 0;
  }
}
