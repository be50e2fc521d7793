#include "fovea/jpeg/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "fovea/kernels/jpeg/types.h"

namespace fovea {
namespace {

using kernels::JpegHeader;
using kernels::JpegRow;
using kernels::JpegVerdict;
using kernels::kJpegPixelTeam;
using kernels::kJpegTeam;
using opencl::CeilDiv;

const JpegHeader& HeaderOf(const StagedJpeg& jpeg) {
  const auto* header = reinterpret_cast<const JpegHeader*>(jpeg.bytes.data());
  if (jpeg.bytes.size() < sizeof(JpegHeader) || jpeg.bytes.size() != StagedBytes(header->scan))
    throw Error(Reason::kInvalidImage, "the bytes are not a JPEG as image::Stage leaves it");
  return *header;
}

size_t PixelTeams(const kernels::JpegPicture& picture) {
  const size_t side = picture.block_side;
  return CeilDiv(CeilDiv(picture.width, side) * CeilDiv(picture.height, side), kJpegPixelTeam);
}

cl::Program Build(const opencl::Lane& lane) {
  if (!JpegDecoder::RunsOn(lane.device().info())) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("the work-groups of {} are too small to decode JPEG; decode it on the host",
                    lane.device().info().name));
  }
  return lane.Program({"jpeg/types.h", "jpeg/huffman.cl", "jpeg/guess.cl", "jpeg/link.cl",
                       "jpeg/chain.cl", "jpeg/index.cl", "jpeg/transform.cl", "jpeg/pixels.cl",
                       "jpeg/contrast.cl"});
}

}  // namespace

bool JpegDecoder::RunsOn(const opencl::DeviceInfo& device) {
  return device.max_work_group_size >= kJpegTeam &&
         device.local_memory_bytes >= kernels::kJpegLocalBytes;
}

Size JpegDecoder::SizeOf(const StagedJpeg& jpeg) {
  const kernels::JpegPicture& picture = HeaderOf(jpeg).picture;
  return {picture.width, picture.height};
}

size_t JpegDecoder::DeviceBytes(const StagedJpeg& jpeg) {
  return DecoderBytes(HeaderOf(jpeg).scan);
}

JpegDecoder::JpegDecoder(opencl::Lane& lane)
    : lane_(lane),
      program_(Build(lane)),
      host_verdicts_(lane.device().AllocateHost(opencl::kMostImages * sizeof(JpegVerdict))) {}

void JpegDecoder::Decode(std::span<const Item> items, const opencl::Memory& pixels) {
  // Rows hold only where things start, so a lone image's never changes and is not uploaded again.
  std::vector<JpegRow> rows;
  JpegRow end = {};
  size_t pixel_count = 0;
  for (const Item& item : items) {
    const JpegHeader& header = HeaderOf(item.jpeg);
    rows.emplace_back(end).pixels_offset = item.pixels_offset;
    end.staged_offset += opencl::RoundUp(item.jpeg.bytes.size(), alignof(JpegHeader));
    end.first_tile += TileCount(header.scan);
    end.first_block += header.scan.blocks;
    end.first_pixel_team += PixelTeams(header.picture);
    pixel_count += SizeOf(item.jpeg).pixels();
  }
  count_ = rows.size();
  const size_t nodes = size_t{end.first_tile} * kJpegTeam;

  staged_.Reserve(end.staged_offset);
  states_.Reserve(nodes * sizeof(uint16_t));
  links_.Reserve(nodes * sizeof(kernels::JpegLink));
  leaps_.Reserve(nodes * sizeof(kernels::JpegLink));
  entries_.Reserve(end.first_tile * sizeof(kernels::JpegPlace));
  blocks_.Reserve(end.first_block * sizeof(kernels::JpegBlock));
  verdicts_.Reserve(count_ * sizeof(JpegVerdict));
  rows_.Set(rows);
  for (size_t i = 0; i < count_; ++i) {
    const std::span<const std::byte> bytes = items[i].jpeg.bytes;
    lane_.Upload(bytes.data(), staged_, bytes.size(), rows[i].staged_offset);
  }

  const opencl::Grid tiles = {end.first_tile, kJpegTeam, end.staged_offset};
  const opencl::Grid images = {count_, kJpegTeam};
  lane_.Launch(guess_, tiles, rows_, count_, staged_, states_, verdicts_);
  lane_.Launch(link_, tiles, rows_, count_, staged_, states_, links_, leaps_);
  lane_.Launch(chain_, images, rows_, count_, staged_, leaps_, entries_);
  lane_.Launch(index_, tiles, rows_, count_, staged_, states_, links_, entries_, blocks_,
               verdicts_);
  lane_.Launch(pixels_, {end.first_pixel_team, kJpegPixelTeam, end.staged_offset + pixel_count},
               rows_, count_, staged_, blocks_, pixels, verdicts_);
  lane_.Launch(contrast_, images, rows_, count_, staged_, pixels, verdicts_);
}

void JpegDecoder::RequestVerdicts() {
  // A verdict that has not arrived declines its image, and is never an earlier image's.
  std::fill_n(reinterpret_cast<JpegVerdict*>(host_verdicts_.get()), count_,
              JpegVerdict{.scan = kernels::kJpegDamaged});
  lane_.DownloadLater(verdicts_, host_verdicts_.get(), count_ * sizeof(JpegVerdict));
}

std::optional<JpegDecline> JpegDecoder::VerdictOf(size_t item) const {
  const JpegVerdict verdict = reinterpret_cast<const JpegVerdict*>(host_verdicts_.get())[item];
  switch (verdict.scan != kernels::kJpegSound ? verdict.scan : verdict.pixels) {
    case kernels::kJpegSound:
      return std::nullopt;
    case kernels::kJpegUnsynchronised:
      return JpegDecline::kUnsynchronised;
    case kernels::kJpegOutOfRange:
      return JpegDecline::kOutOfRange;
    case kernels::kJpegFaint:
      return JpegDecline::kFaint;
    default:
      return JpegDecline::kDamaged;
  }
}

}  // namespace fovea
