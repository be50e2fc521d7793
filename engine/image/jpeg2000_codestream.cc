#include "fovea/image/jpeg2000_codestream.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "fovea/core/error.h"
#include "fovea/image/boxes.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG 2000";

constexpr uint64_t kCodingStyle = 0xFF52;
constexpr uint64_t kComponentCodingStyle = 0xFF53;
constexpr uint64_t kStartOfTilePart = 0xFF90;
constexpr uint64_t kStartOfData = 0xFF93;
constexpr uint64_t kEndOfCodestream = 0xFFD9;

// The most that any coding style in the file gives one component of a tile.
struct Partition {
  double blocks = 0;
  double precincts = 0;
  double layers = 0;

  // `style` is the part that both kinds of marker have.
  void Include(Bytes style, bool has_precincts, double tile_width, double tile_height) {
    const int levels = std::min(static_cast<int>(BigEndianAt(style, 0, 1)), 32);
    double own_blocks = 0;
    double own_precincts = 0;
    for (int level = 0; level <= levels; ++level) {
      const auto count = [&](uint64_t log_width, uint64_t log_height) {
        return std::ceil(std::ldexp(tile_width, level - levels - static_cast<int>(log_width))) *
               std::ceil(std::ldexp(tile_height, level - levels - static_cast<int>(log_height)));
      };
      const uint64_t precinct = has_precincts ? BigEndianAt(style, 5 + level, 1) : 0xFF;
      const uint64_t halved = level == 0 ? 0 : 1;  // Its three bands have half its sides.
      own_precincts += count(precinct & 15U, precinct >> 4U);
      own_blocks += (level == 0 ? 1 : 3) *
                    count(std::min(BigEndianAt(style, 1, 1) + 2 + halved, precinct & 15U),
                          std::min(BigEndianAt(style, 2, 1) + 2 + halved, precinct >> 4U));
    }
    blocks = std::max(blocks, own_blocks);
    precincts = std::max(precincts, own_precincts);
  }
};

// Visits the marker segments of the main header and of every tile-part's header.
template <typename Visit>
void ForEachSegment(Bytes data, Visit visit) {
  uint64_t tile_part_end = 0;
  for (uint64_t at = 2; BigEndianAt(data, at, 2) != kEndOfCodestream;) {
    const uint64_t marker = BigEndianAt(data, at, 2);
    const uint64_t length = marker == kStartOfData ? 0 : BigEndianAt(data, at + 2, 2);
    if (!Holds(data, at, 4) || !Holds(data, at + 2, length)) ThrowTruncated(kName);
    if (marker == kStartOfData && tile_part_end > at) {
      at = tile_part_end;
      continue;
    }
    if (marker < 0xFF00 || length < 2) ThrowCorrupt(kName, "a marker is not valid");
    const Bytes segment = data.subspan(at + 4, length - 2);
    if (marker == kStartOfTilePart) {
      const uint64_t bytes = BigEndianAt(segment, 2, 4);  // The last one need not know it.
      tile_part_end = bytes == 0 ? data.size() - 2 : at + bytes;
    }
    visit(marker, segment);
    at += 2 + length;
  }
}

}  // namespace

Codestream SurveyCodestream(Bytes data, const Limits& limits) {
  constexpr size_t kComponentsAt = 42;
  const size_t components = BigEndianAt(data, kComponentsAt - 2, 2);
  if (!Holds(data, kComponentsAt, 3 * components)) ThrowTruncated(kName);
  // The far corner, the origin, a tile's size and the tiles' origin, each as x and y.
  const auto field = [&](size_t pair, size_t axis) {
    return static_cast<int64_t>(BigEndianAt(data, 8 + 8 * pair + 4 * axis, 4));
  };
  const auto is_valid = [&](size_t axis) {
    return field(0, axis) > field(1, axis) && field(1, axis) >= field(3, axis) &&
           field(2, axis) > 0 && field(0, axis) <= INT32_MAX;
  };
  if (!HasAt(data, 0, kCodestreamSignature) || components == 0 || !is_valid(0) || !is_valid(1)) {
    ThrowCorrupt(kName, "its size is not valid");
  }
  const auto tiles = [&](size_t axis) {
    return (field(0, axis) - field(3, axis) - 1) / field(2, axis) + 1;
  };
  Codestream stream = {CheckedSize(field(0, 0) - field(1, 0), field(0, 1) - field(1, 1), limits)};
  stream.tiles = tiles(0) * tiles(1);
  if (stream.tiles > UINT16_MAX) ThrowCorrupt(kName, "it has too many tiles");
  for (size_t c = 0; c < components; ++c) {
    const uint64_t depth = BigEndianAt(data, kComponentsAt + 3 * c, 1) & 0x7FU;
    stream.component_bits.push_back(static_cast<int>(depth) + 1);
  }

  const auto tile_width = static_cast<double>(std::min<int64_t>(field(2, 0), stream.size.width));
  const auto tile_height = static_cast<double>(std::min<int64_t>(field(2, 1), stream.size.height));
  Partition most;
  std::vector<bool> is_present(stream.tiles);
  ForEachSegment(data, [&](uint64_t marker, Bytes segment) {
    if (marker == kStartOfTilePart) {
      if (const uint64_t tile = BigEndianAt(segment, 0, 2); tile < stream.tiles) {
        is_present[tile] = true;
      }
    } else if (marker == kCodingStyle || marker == kComponentCodingStyle) {
      const size_t flags_at = marker == kCodingStyle ? 0 : components > 256 ? 2 : 1;
      most.Include(From(segment, marker == kCodingStyle ? 5 : flags_at + 1),
                   (BigEndianAt(segment, flags_at, 1) & 1U) != 0, tile_width, tile_height);
      if (marker == kCodingStyle) {
        most.layers = std::max(most.layers, static_cast<double>(BigEndianAt(segment, 2, 2)));
      }
    }
  });
  if (std::ranges::count(is_present, false) != 0) ThrowCorrupt(kName, "a tile is missing");

  // Sizes of OpenJPEG 2.5's structures, rounded up. It partitions one tile at a time.
  const auto all = static_cast<double>(components);
  const auto tile_count = static_cast<double>(stream.tiles);
  const double partition_bytes =
      all * (600 * most.blocks + (600 + 64 * most.layers) * most.precincts);
  const double tile_bytes = tile_count * (10'000 + 1200 * all);
  const double decoded_bytes = 4 * all * static_cast<double>(stream.size.pixels());
  if (decoded_bytes + tile_count * partition_bytes + tile_bytes >
      MostDecodedBytes(limits) + (1 << 20)) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("the JPEG 2000 file's {} components in {:.0f} blocks hold far more than "
                    "the largest image allowed; save it with fewer bands or larger blocks",
                    components, tile_count * all * most.blocks));
  }
  stream.table_bytes = static_cast<size_t>(partition_bytes + tile_bytes);
  return stream;
}

}  // namespace fovea::image
