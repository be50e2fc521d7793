#include "fovea/image/jpeg_staging.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

#include "fovea/image/jpeg_unstuffing.h"
#include "fovea/image/levels.h"
#include "fovea/image/orientation.h"
#include "fovea/kernels/jpeg/types.h"

namespace fovea::image {
namespace {

using kernels::JpegCut;
using kernels::JpegHeader;
using kernels::JpegScan;

// Blocks with more bits than this seldom end early, and their ends are what a decoder synchronises
// by. A stream that one link can cross needs no synchronising.
constexpr size_t kMostBytesPerBlock = 48;
constexpr size_t kOneLinkBytes = kernels::kJpegReachBits / 8;
constexpr size_t kMostStreamBytes = size_t{1} << 28;  // So that 32 bits can count its bits.
constexpr uint32_t kLongestSymbolBits = 31;

constexpr uint32_t CeilDiv(uint32_t count, uint32_t step) { return (count + step - 1) / step; }

// Short pieces give a small file enough work-items, and long ones save a large file guesses. They
// are primes, since the bits of a flat area are periodic and some guess must start in step with
// them.
uint32_t PieceBits(size_t stream_bytes) {
  return stream_bytes < (384 << 10) ? 251 : stream_bytes < (2 << 20) ? 509 : 1021;
}

std::span<const jpeg_component_info* const> ComponentsOfScan(const jpeg_decompress_struct& jpeg) {
  return {jpeg.cur_comp_info, static_cast<size_t>(jpeg.comps_in_scan)};
}

uint32_t IntervalCount(const JpegScan& scan) { return CeilDiv(scan.blocks, scan.interval_blocks); }

// The most bytes that the stream may have.
size_t StreamRoom(const jpeg_decompress_struct& jpeg, const JpegScan& scan) {
  return std::min({jpeg.src->bytes_in_buffer, scan.blocks * kMostBytesPerBlock + kOneLinkBytes,
                   kMostStreamBytes});
}

// With some padding even if it is empty, and so that the cuts after it are aligned.
uint32_t StreamWords(size_t bytes) { return (bytes / 16 + 1) * 4; }

// The geometry that the header gives, with the longest stream and the most pieces that it allows.
JpegScan LargestScan(const jpeg_decompress_struct& jpeg) {
  JpegScan scan = {.mcu_blocks = 1, .mcu_luma_across = 1, .mcu_luma_down = 1};
  if (jpeg.comps_in_scan > 1) {
    scan.mcu_luma_across = jpeg.comp_info->h_samp_factor;
    scan.mcu_luma_down = jpeg.comp_info->v_samp_factor;
    scan.mcu_blocks = 0;
    for (const jpeg_component_info* component : ComponentsOfScan(jpeg))
      scan.mcu_blocks += component->h_samp_factor * component->v_samp_factor;
  }
  scan.mcus_across = CeilDiv(jpeg.image_width, DCTSIZE * scan.mcu_luma_across);
  scan.blocks =
      scan.mcus_across * CeilDiv(jpeg.image_height, DCTSIZE * scan.mcu_luma_down) * scan.mcu_blocks;
  scan.interval_blocks =
      jpeg.restart_interval == 0 ? scan.blocks : jpeg.restart_interval * scan.mcu_blocks;
  const size_t room = StreamRoom(jpeg, scan);
  scan.stream_words = StreamWords(room);
  scan.pieces = room * 8 / PieceBits(room) + IntervalCount(scan);
  return scan;
}

// False if a long code lies where the table is indexed by 10 bits. libjpeg has checked that the
// codes fit in 16 bits, that none is all ones, and that DC symbols are at most 15.
bool FillHuffmanTable(const JHUFF_TBL& codes, bool is_ac, uint16_t* table) {
  constexpr int kCodes = 1 << 16;
  constexpr int kShortBits = 10;
  constexpr int kFirstLongCode = kCodes - (1 << kShortBits);
  const auto slot = [&](int code) {
    return table + std::max(code >> (16 - kShortBits), code - (kCodes - kernels::kHuffmanSlots));
  };
  int code = 0;  // With zeros after it, to 16 bits.
  const uint8_t* symbol = codes.huffval;
  for (int length = 1; length <= 16; ++length) {
    for (int i = 0; i < codes.bits[length]; ++i, ++symbol) {
      if (length > kShortBits && code < kFirstLongCode) return false;
      const int value_bits = *symbol & 15;
      const int run = *symbol >> 4;
      const int advance = is_ac && value_bits == 0 && run != 15 ? kernels::kEndOfBlock : run + 1;
      const int next = code + (kCodes >> length);
      std::fill(slot(code), slot(next),
                advance << kernels::kAdvanceShift | value_bits << kernels::kValueBitsShift |
                    (length + value_bits));
      code = next;
    }
  }
  std::fill(slot(code), slot(kCodes), kernels::kBadCode << kernels::kAdvanceShift | 16);
  return true;
}

// Fills in luma's DC or AC table and the other one. False if there is a third, or one does not fit.
bool FillHuffmanTables(const jpeg_decompress_struct& jpeg, bool is_ac, JpegHeader& header) {
  const auto codes_of = [&](int block) {
    const jpeg_component_info& component = *jpeg.cur_comp_info[jpeg.MCU_membership[block]];
    return is_ac ? jpeg.ac_huff_tbl_ptrs[component.ac_tbl_no]
                 : jpeg.dc_huff_tbl_ptrs[component.dc_tbl_no];
  };
  const JHUFF_TBL* const luma = codes_of(0);
  const JHUFF_TBL* other = luma;
  for (int block = 0; block < jpeg.blocks_in_MCU; ++block) {
    if (codes_of(block) == luma) continue;
    if (other != luma && other != codes_of(block)) return false;
    other = codes_of(block);
    header.scan.other_tables |= 1 << (2 * block + is_ac);
  }
  uint16_t* const tables = header.huffman + is_ac * kernels::kHuffmanSlots;
  return FillHuffmanTable(*luma, is_ac, tables) &&
         FillHuffmanTable(*other, is_ac, tables + 2 * kernels::kHuffmanSlots);
}

// The zigzag goes along each diagonal in turn, up and down.
void FillQuantisers(const JQUANT_TBL& luma, uint32_t* quantisers) {
  for (int diagonal = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int i = std::max(0, diagonal - (DCTSIZE - 1)); i <= std::min(diagonal, DCTSIZE - 1); ++i) {
      const int row = diagonal % 2 == 0 ? diagonal - i : i;
      const int place = row * DCTSIZE + diagonal - row;
      *quantisers++ = luma.quantval[place] << 8 | place;
    }
  }
}

kernels::JpegPicture PictureOf(const jpeg_decompress_struct& jpeg, int orientation) {
  const Size size = Oriented(
      {static_cast<int>(jpeg.output_width), static_cast<int>(jpeg.output_height)}, orientation);
  const bool swaps = SwapsSides(orientation);
  return {.width = size.width,
          .height = size.height,
          .block_side = DCTSIZE / static_cast<int>(jpeg.scale_denom),
          .swaps_sides = swaps,
          .mirrors_x = swaps ? StartsAtBottom(orientation) : StartsAtRight(orientation),
          .mirrors_y = swaps ? StartsAtRight(orientation) : StartsAtBottom(orientation),
          .sample_step = static_cast<uint32_t>(ContrastSampleStep(size.pixels())),
          .least_range = kLeastUsefulRange};
}

// A soft cut stays a whole symbol clear of the end of its interval.
void Cut(std::span<const uint32_t> interval_ends, uint32_t piece_bits, JpegScan& scan,
         JpegCut* cuts) {
  uint32_t pieces = 0;
  uint32_t bit = 0;
  uint32_t blocks = 0;
  for (const uint32_t end_byte : interval_ends) {
    scan.last_interval_piece = pieces;
    cuts[pieces++] = {bit, blocks};
    for (bit += piece_bits; bit + kLongestSymbolBits < end_byte * 8; bit += piece_bits)
      cuts[pieces++] = {bit, kernels::kSoftCut};
    bit = end_byte * 8;
    blocks += scan.interval_blocks;
  }
  cuts[pieces] = {bit, scan.blocks};
  scan.pieces = pieces;
}

}  // namespace

std::variant<StagingNeed, JpegDecline> PlanJpegStaging(const jpeg_decompress_struct& jpeg) {
  if (jpeg.arith_code != FALSE) return JpegDecline::kCoding;
  const jpeg_component_info* const luma = jpeg.comp_info;
  if ((jpeg.jpeg_color_space != JCS_GRAYSCALE && jpeg.jpeg_color_space != JCS_YCbCr) ||
      ComponentsOfScan(jpeg).front() != luma ||
      std::ranges::count(ComponentsOfScan(jpeg), luma) > 1 ||
      luma->h_samp_factor != jpeg.max_h_samp_factor ||
      luma->v_samp_factor != jpeg.max_v_samp_factor) {
    return JpegDecline::kColour;
  }
  const JpegScan scan = LargestScan(jpeg);
  // A block takes at least two bits, and an interval two bytes, so a short file cannot claim
  // memory.
  const size_t least_bytes = std::max(scan.blocks / 4, 2 * (IntervalCount(scan) - 1));
  if (jpeg.src->bytes_in_buffer < least_bytes) return JpegDecline::kDamaged;
  return StagingNeed{StagedBytes(scan) + IntervalCount(scan) * sizeof(uint32_t),
                     DecoderBytes(scan)};
}

std::variant<Staged, JpegDecline> StageJpeg(const jpeg_decompress_struct& jpeg, int orientation,
                                            const HostAllocator& allocate) {
  const JpegScan largest = LargestScan(jpeg);
  const HostBlock memory = allocate(StagedBytes(largest));
  JpegHeader& header =
      *new (memory.get()) JpegHeader{.scan = largest, .picture = PictureOf(jpeg, orientation)};
  if (!FillHuffmanTables(jpeg, false, header) || !FillHuffmanTables(jpeg, true, header))
    return JpegDecline::kTables;
  FillQuantisers(*jpeg.comp_info->quant_table, header.quantisers);

  JpegScan& scan = header.scan;
  auto* const stream = reinterpret_cast<uint8_t*>(&header + 1);
  const size_t room = StreamRoom(jpeg, scan);
  const auto unstuffed = Unstuff({jpeg.src->next_input_byte, jpeg.src->bytes_in_buffer},
                                 IntervalCount(scan), {stream, room});
  if (const auto* decline = std::get_if<JpegDecline>(&unstuffed)) return *decline;
  const auto& interval_ends = std::get<std::vector<uint32_t>>(unstuffed);

  scan.stream_words = StreamWords(interval_ends.back());
  uint8_t* const stream_end = stream + scan.stream_words * sizeof(uint32_t);
  std::fill(stream + interval_ends.back(), stream_end, 0xFF);
  Cut(interval_ends, PieceBits(room), scan, reinterpret_cast<JpegCut*>(stream_end));
  return Staged{.memory = memory,
                .jpeg = {{memory.get(), StagedBytes(scan)}},
                .size = {header.picture.width, header.picture.height},
                .exif_orientation = orientation};
}

}  // namespace fovea::image
