// Links each node to a later one: it decodes on until its state at a cut is one that was guessed
// there. A work-item a node. A leap is the sum of the links from a node out of its tile.
//
// A link that meets damage, or gives up, still leads on, because most such links start from wrong
// guesses. But its fault counts as more blocks than any image has, so nothing after it is used.

#define FAULT_SHIFT 30

INLINE JpegLink join_links(JpegLink a, JpegLink b) {
  const JpegLink sum = {a.nodes + b.nodes, a.dc + b.dc, add_sat(a.blocks, b.blocks)};
  return sum;
}

INLINE JpegPlace follow_link(JpegPlace place, JpegLink link) {
  const JpegPlace next = {place.node + link.nodes, place.dc + link.dc,
                          add_sat(place.blocks, link.blocks)};
  return next;
}

// The first guess at a piece's cut that has this state, or `guesses` if none has.
INLINE uint find_guess(__global const ushort* states, uint guesses, uint piece, uint state) {
  uint found = guesses;
  for (uint guess = guesses; guess-- > 0;)
    found = states[piece * guesses + guess] == state ? guess : found;
  return found;
}

INLINE JpegLink link_from(const Jpeg* jpeg, __local const uint4* huffman,
                          __global const ushort* states, uint node) {
  uint piece = node / jpeg->guesses;
  const uint start = jpeg->cuts[piece].bit;
  Cursor cursor = cursor_at(jpeg, start, states[node]);
  uint guess, dc = 0, blocks = 0;
  bool damaged = false;
  do {  // The last cut is hard, and ends this.
    const JpegCut cut = jpeg->cuts[++piece];
    const bool hard = cut.blocks != kSoftCut;
    const uint last_bit = hard ? cut.bit : UINT_MAX;
    bool in_block = cursor.zigzag != 0;
    while (cursor.bit < cut.bit) {
      const bool is_dc = at_luma_dc(jpeg, &cursor);
      const Symbol symbol = next_symbol(jpeg, huffman, &cursor);
      if (cursor.bit > last_bit) break;  // It is the padding of an interval's last byte.
      in_block = cursor.zigzag != 0;
      damaged |= symbol.advance == kBadCode;
      dc += is_dc ? symbol.value : 0;
      blocks += !in_block & !damaged;
    }
    damaged |= hard & in_block;
    guess = hard ? 0 : find_guess(states, jpeg->guesses, piece, state_of(&cursor, cut.bit));
  } while (guess == jpeg->guesses && cursor.bit - start < kJpegReachBits);

  const uint fault = damaged                  ? kJpegDamaged
                     : guess == jpeg->guesses ? kJpegUnsynchronised
                                              : kJpegSound;
  const JpegLink link = {piece * jpeg->guesses + guess % jpeg->guesses - node, dc,
                         blocks | fault << FAULT_SHIFT};
  return link;
}

KERNEL(kJpegTeam)
void jpeg_link(BATCH_PARAMETERS, __global const ushort* restrict states,
               __global JpegLink* restrict links, __global JpegLink* restrict leaps) {
  __local uint4 huffman[HUFFMAN_VECTORS(kHuffmanTables)];
  __local JpegLink tile_links[kJpegTeam];
  const JpegRow row = rows[row_of_tile(rows, row_count)];
  const Jpeg jpeg = open_jpeg(staged, row);
  load_huffman(&jpeg, kHuffmanTables, huffman);
  barrier(CLK_LOCAL_MEM_FENCE);

  const size_t offset = (size_t)row.first_tile * kJpegTeam;
  const uint rank = get_local_id(0), tile_nodes = jpeg.tile_pieces * jpeg.guesses;
  const uint first = (get_group_id(0) - row.first_tile) * tile_nodes, node = first + rank;
  const uint count = min(tile_nodes, jpeg.nodes - first);
  // No link leads to a guess that repeats an earlier one, as most do.
  JpegLink link = {jpeg.guesses, 0, 0};
  if (rank < count && find_guess(states + offset, jpeg.guesses, node / jpeg.guesses,
                                 states[offset + node]) == node % jpeg.guesses) {
    link = link_from(&jpeg, huffman, states + offset, node);
  }
  tile_links[rank] = link;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (rank >= count) return;
  links[offset + node] = link;
  while (rank + link.nodes < count) link = join_links(link, tile_links[rank + link.nodes]);
  leaps[offset + node] = link;
}
