// A JPEG as the host stages it, and what the decoder's kernels pass on. Both C++ and OpenCL C.
//
// A staged JPEG is a JpegHeader, the scan's stream of bits without stuffed bytes or markers, and
// the cuts that divide that stream into pieces.
#ifndef FOVEA_KERNELS_JPEG_TYPES_H
#define FOVEA_KERNELS_JPEG_TYPES_H

#ifdef __cplusplus
#include <cstddef>

#include "fovea/kernels/common/types.h"
namespace fovea::kernels {
using ushort = uint16_t;  // NOLINT(readability-identifier-naming): OpenCL's name.
#endif

enum {
  kJpegTeam = 256,       // Work-items that share a tile: as many pieces as give each a node.
  kJpegPixelTeam = 128,  // Work-items that transform a block each.
  kJpegLocalBytes = 25 << 10,
  kJpegLeadBits = 512,     // How far before its cut a guess starts.
  kJpegReachBits = 16384,  // After how many a link gives up, which bounds the time.

  // A Huffman table is indexed by a code's first 10 bits, or by all 16 if it starts with six ones.
  kHuffmanSlots = 1008 + 1024,
  kHuffmanTables = 4,  // Luma's DC and AC, and one other of each.
  // A slot holds the advance in zigzag order, the value's bits, and all the bits of the symbol.
  kAdvanceShift = 9,
  kValueBitsShift = 5,
  kEndOfBlock = 64,
  kBadCode = 65,  // As an advance.

  kSoftCut = 0x7FFFFFFF,
};

// What is wrong with an image.
enum { kJpegSound, kJpegDamaged, kJpegUnsynchronised, kJpegOutOfRange, kJpegFaint };

typedef struct {
  uint scan;  // If this is not kJpegSound, the pixels are black.
  uint pixels;
} JpegVerdict;

// Where a piece starts. A hard cut starts or ends a restart interval, so the state there is known.
typedef struct __attribute__((aligned(8))) {
  uint bit;
  uint blocks;  // Before a hard cut, or else kSoftCut.
} JpegCut;

typedef struct {
  uint stream_words;         // A multiple of 4.
  uint pieces;               // One more cut ends the last.
  uint last_interval_piece;  // The first piece of the last restart interval.
  uint blocks;               // Of all components.
  uint interval_blocks;
  uint mcus_across;
  uint mcu_blocks;
  uint mcu_luma_across;  // Luma's blocks come first in an MCU.
  uint mcu_luma_down;
  uint other_tables;  // Two bits for each block of the MCU: its DC and its AC table is not luma's.
} JpegScan;

// The pixels that come out, after the orientation.
typedef struct {
  int width;
  int height;
  int block_side;  // 8, or less at a reduced scale.
  int swaps_sides;
  int mirrors_x;
  int mirrors_y;
  uint sample_step;  // The image is faint unless pixels this far apart span `least_range` levels.
  uint least_range;
} JpegPicture;

typedef struct __attribute__((aligned(16))) {
  ushort huffman[kHuffmanTables * kHuffmanSlots];
  uint quantisers[64];  // Luma's in zigzag order, each << 8 | its place in the block.
  JpegScan scan;
  JpegPicture picture;
} JpegHeader;

// An image's row in the table of a batch: where its part of each buffer and of each launch starts.
typedef struct {
  ulong staged_offset;
  ulong pixels_offset;
  uint first_tile;  // Each tile has room for kJpegTeam nodes.
  uint first_block;
  uint first_pixel_team;
  uint unused;
} JpegRow;

// The way from one node to a later one, with what is passed on it. Links add.
typedef struct __attribute__((aligned(8))) {
  ushort nodes;
  ushort dc;    // The sum of luma's DC differences, which wraps as libjpeg's does.
  uint blocks;  // Those that end soundly. The top two bits say what is wrong with the next.
} JpegLink;

// A node on the true path, with the sums of the links before it.
typedef struct __attribute__((aligned(16))) {
  uint node;
  uint dc;
  uint blocks;
} JpegPlace;

// Where a luma block starts.
typedef struct __attribute__((aligned(8))) {
  uint bit;
  uint dc;  // The sum of the differences before it.
} JpegBlock;

#ifdef __cplusplus
constexpr size_t StagedBytes(const JpegScan& scan) {
  return sizeof(JpegHeader) + scan.stream_words * sizeof(uint) +
         (scan.pieces + size_t{1}) * sizeof(JpegCut);
}

constexpr uint TileCount(const JpegScan& scan) {
  return (scan.pieces - 1) / (kJpegTeam / scan.mcu_blocks) + 1;
}

// All that the decoder holds on the device for an image, but for its pixels.
constexpr size_t DecoderBytes(const JpegScan& scan) {
  constexpr size_t kNodeBytes = sizeof(ushort) + 2 * sizeof(JpegLink);
  return StagedBytes(scan) + TileCount(scan) * (kJpegTeam * kNodeBytes + sizeof(JpegPlace)) +
         scan.blocks * sizeof(JpegBlock);
}
}  // namespace fovea::kernels
#endif

#endif  // FOVEA_KERNELS_JPEG_TYPES_H
