// Reads a staged JPEG's symbols. Huffman codes synchronise themselves: a decoder that starts at the
// wrong bit soon falls into step with the true one (Weissenberger and Schmidt, "Accelerating JPEG
// decompression on GPUs"). So the pieces of a scan are decoded side by side, from guessed states.
//
// The stream is untrusted; the header and the cuts are the host's own. Every symbol takes at least
// one bit and advances in its block, so every loop up to a bit or to a block's end is bounded.

#define BATCH_PARAMETERS \
  __global const JpegRow *restrict rows, uint row_count, __global const uchar *restrict staged

typedef struct {
  __global const JpegHeader* header;
  __global const uint* stream;
  __global const JpegCut* cuts;
  JpegScan scan;
  uint guesses;      // Nodes at each cut.
  uint tile_pieces;  // Pieces in each tile.
  uint nodes;
} Jpeg;

INLINE Jpeg open_jpeg(__global const uchar* staged, JpegRow row) {
  Jpeg jpeg;
  jpeg.header = (__global const JpegHeader*)(staged + row.staged_offset);
  jpeg.scan = jpeg.header->scan;
  jpeg.stream = (__global const uint*)(jpeg.header + 1);
  jpeg.cuts = (__global const JpegCut*)(jpeg.stream + jpeg.scan.stream_words);
  jpeg.guesses = jpeg.scan.mcu_blocks;
  jpeg.tile_pieces = kJpegTeam / jpeg.guesses;
  jpeg.nodes = jpeg.scan.pieces * jpeg.guesses;
  return jpeg;
}

// The row of the image that this work-group's tile belongs to.
INLINE uint row_of_tile(__global const JpegRow* rows, uint row_count) {
  uint row = 0;
  while (row + 1 < row_count && rows[row + 1].first_tile <= get_group_id(0)) ++row;
  return row;
}

#define HUFFMAN_VECTORS(tables) ((tables) * kHuffmanSlots / 8)

// A barrier must follow.
INLINE void load_huffman(const Jpeg* jpeg, uint tables, __local uint4* huffman) {
  for (uint i = get_local_id(0); i < HUFFMAN_VECTORS(tables); i += get_local_size(0))
    huffman[i] = ((__global const uint4*)jpeg->header)[i];
}

typedef struct {
  uint bit;
  uint zigzag;  // 0 between blocks.
  uint block;   // In the MCU.
  uint word;    // The one that holds `bit`, and the next.
  uint next_word;
  uint fetched;  // The one after those, as it is stored. Nothing waits for it until it is needed.
} Cursor;

INLINE uint fetch_word(const Jpeg* jpeg, uint index) {
  return jpeg->stream[min(index, jpeg->scan.stream_words - 1)];
}

INLINE uint from_big_endian(uint stored) {
  const uchar4 bytes = as_uchar4(stored);
#ifdef __ENDIAN_LITTLE__
  return as_uint(bytes.wzyx);
#else
  return as_uint(bytes);
#endif
}

// A state is all that decoding depends on at the first symbol after a cut, in 15 bits.
INLINE uint state_of(const Cursor* cursor, uint cut_bit) {
  return (cursor->bit - cut_bit) | cursor->zigzag << 5 | cursor->block << 11;
}

INLINE Cursor cursor_at(const Jpeg* jpeg, uint cut_bit, uint state) {
  const uint bit = cut_bit + (state & 31);
  const Cursor cursor = {bit,
                         state >> 5 & 63,
                         state >> 11,
                         from_big_endian(fetch_word(jpeg, bit / 32)),
                         from_big_endian(fetch_word(jpeg, bit / 32 + 1)),
                         fetch_word(jpeg, bit / 32 + 2)};
  return cursor;
}

INLINE bool at_luma_dc(const Jpeg* jpeg, const Cursor* cursor) {
  return cursor->zigzag == 0 &
         cursor->block < jpeg->scan.mcu_luma_across * jpeg->scan.mcu_luma_down;
}

typedef struct {
  uint advance;
  int value;
} Symbol;

// One look-up for any code, and no branch.
INLINE Symbol next_symbol(const Jpeg* jpeg, __local const uint4* huffman, Cursor* cursor) {
  const uint window = upsample(cursor->word, cursor->next_word) << (cursor->bit & 31) >> 32;
  const uint is_ac = cursor->zigzag != 0;
  const uint table = is_ac + 2 * (jpeg->scan.other_tables >> (2 * cursor->block + is_ac) & 1);
  const int slot = max((int)(window >> 22), (int)(window >> 16) - (65536 - kHuffmanSlots));
  const uint entry = ((__local const ushort*)huffman)[table * kHuffmanSlots + slot];

  const uint length = entry & 31;
  const int ones = (1 << (entry >> kValueBitsShift & 15)) - 1;
  const int raw = window >> (32 - length) & ones;
  const Symbol symbol = {entry >> kAdvanceShift, 2 * raw > ones ? raw : raw - ones};

  const bool leaves_word = (cursor->bit & 31) + length >= 32;
  cursor->bit += length;
  cursor->word = leaves_word ? cursor->next_word : cursor->word;
  cursor->next_word = leaves_word ? from_big_endian(cursor->fetched) : cursor->next_word;
  cursor->fetched = fetch_word(jpeg, cursor->bit / 32 + 2);

  cursor->zigzag += symbol.advance;
  const bool ends_block = cursor->zigzag >= 64;
  cursor->zigzag = ends_block ? 0 : cursor->zigzag;
  cursor->block += ends_block;
  cursor->block = cursor->block == jpeg->scan.mcu_blocks ? 0 : cursor->block;
  return symbol;
}
