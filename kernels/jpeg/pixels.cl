// Decodes, dequantises and transforms luma's blocks, and writes them as a viewer shows them. A
// work-item a block. Neighbours take blocks that are shown side by side, whatever the orientation,
// so that their writes are neighbours too.

// Fills the zeroed cells of the stored image's block at `at`. Returns whether one is out of range.
INLINE bool decode_block(const Jpeg* jpeg, __local const uint4* huffman,
                         __local const uint* quantisers, __global const JpegBlock* blocks, uint2 at,
                         bool only_dc, __local short* cells) {
  const JpegScan scan = jpeg->scan;
  const uint2 luma = (uint2)(scan.mcu_luma_across, scan.mcu_luma_down);
  const uint2 mcu = at / luma, within = at - mcu * luma;
  const uint index =
      (mcu.y * scan.mcus_across + mcu.x) * scan.mcu_blocks + within.y * luma.x + within.x;
  const JpegBlock block = blocks[index];
  const uint predicted = block.dc - blocks[index - index % scan.interval_blocks].dc;

  Cursor cursor = cursor_at(jpeg, block.bit, 0);
  const int dc =
      (short)(predicted + next_symbol(jpeg, huffman, &cursor).value) * (int)(quantisers[0] >> 8);
  CELL(cells, 0) = dc;
  bool beyond = is_beyond(dc, TERM_RANGE);
  while (!only_dc && cursor.zigzag != 0) {
    const uint zigzag = cursor.zigzag;
    const Symbol symbol = next_symbol(jpeg, huffman, &cursor);
    // As in libjpeg, a run past the end of the block leads to its last coefficient.
    const uint quantiser = quantisers[min(zigzag + symbol.advance - 1, 63u)];
    const int term = symbol.value * (int)(quantiser >> 8);
    beyond |= is_beyond(term, TERM_RANGE);
    CELL(cells, quantiser & 63) = term;
  }
  return beyond;
}

// `at` counts blocks along the shown image's sides, from the ends where the stored one starts.
INLINE void write_block(JpegPicture picture, __local const short* cells, uint2 at,
                        __global uchar* pixels) {
  const int side = picture.block_side;
  int left = at.x * side, right_step = picture.swaps_sides ? 8 : 1;
  int top = at.y * side, down_step = picture.swaps_sides ? 1 : 8;
  int first = 0;
  if (picture.mirrors_x) {
    left = picture.width - side - left;
    first += (side - 1) * right_step;
    right_step = -right_step;
  }
  if (picture.mirrors_y) {
    top = picture.height - side - top;
    first += (side - 1) * down_step;
    down_step = -down_step;
  }

  const int begin = max(-left, 0), end = min(side, picture.width - left);
  for (int y = max(-top, 0); y < min(side, picture.height - top); ++y) {
    const long row = (long)(top + y) * picture.width + left;
#define LEVEL(x) convert_uchar_sat(CELL(cells, first + y * down_step + (x) * right_step) + 128)
    if (end - begin == 8 && row % 8 == 0) {
      *(__global uchar8*)(pixels + row) =
          (uchar8)(LEVEL(0), LEVEL(1), LEVEL(2), LEVEL(3), LEVEL(4), LEVEL(5), LEVEL(6), LEVEL(7));
    } else {
      for (int x = begin; x < end; ++x) pixels[row + x] = LEVEL(x);
    }
#undef LEVEL
  }
}

KERNEL(kJpegPixelTeam)
void jpeg_pixels(BATCH_PARAMETERS, __global const JpegBlock* restrict blocks,
                 __global uchar* restrict pixels, __global JpegVerdict* restrict verdicts) {
  __local uint4 huffman[HUFFMAN_VECTORS(2)];
  __local uint quantisers[64];
  __local short team_cells[64 * kJpegPixelTeam];
  uint image = 0;
  while (image + 1 < row_count && rows[image + 1].first_pixel_team <= get_group_id(0)) ++image;
  const JpegRow row = rows[image];
  const Jpeg jpeg = open_jpeg(staged, row);
  const uint rank = get_local_id(0);
  load_huffman(&jpeg, 2, huffman);
  if (rank < 64) quantisers[rank] = jpeg.header->quantisers[rank];
  barrier(CLK_LOCAL_MEM_FENCE);

  const JpegPicture picture = jpeg.header->picture;
  const uint index = (get_group_id(0) - row.first_pixel_team) * kJpegPixelTeam + rank;
  const uint across = (picture.width - 1) / picture.block_side + 1;
  const uint2 at = (uint2)(index % across, index / across);
  if (at.y * picture.block_side >= picture.height) return;

  __local short* cells = team_cells + rank;
  const bool sound = verdicts[image].scan == kJpegSound;
  for (int i = 0; i < 64; ++i) CELL(cells, i) = sound ? 0 : -128;
  if (sound) {
    bool beyond = decode_block(&jpeg, huffman, quantisers, blocks + row.first_block,
                               picture.swaps_sides ? at.yx : at, picture.block_side == 1, cells);
    beyond |= transform_block(cells, picture.block_side);
    if (beyond) atomic_max(&verdicts[image].pixels, (uint)kJpegOutOfRange);
  }
  write_block(picture, cells, at, pixels + row.pixels_offset);
}
