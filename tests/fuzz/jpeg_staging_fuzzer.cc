// The kernels trust all of a staged JPEG but its stream, so this checks what they rely on.

#include "fovea/kernels/jpeg/types.h"
#include "image_checks.h"

namespace fovea::fuzz {
namespace {

void CheckHeader(const kernels::JpegHeader& header) {
  for (const uint16_t slot : header.huffman)
    Require(slot % 32 != 0 && slot >> kernels::kAdvanceShift != 0);
  const kernels::JpegScan& scan = header.scan;
  const kernels::JpegPicture& picture = header.picture;
  Require(scan.mcu_luma_across * scan.mcu_luma_down <= scan.mcu_blocks && scan.mcu_blocks <= 10);
  Require(scan.interval_blocks != 0 && scan.interval_blocks % scan.mcu_blocks == 0);
  const uint32_t width = picture.swaps_sides ? picture.height : picture.width;
  const uint32_t height = picture.swaps_sides ? picture.width : picture.height;
  const uint32_t mcus_down = scan.blocks / scan.mcu_blocks / scan.mcus_across;
  Require(width <= scan.mcus_across * scan.mcu_luma_across * picture.block_side);
  Require(height <= mcus_down * scan.mcu_luma_down * picture.block_side);
}

void CheckCuts(const kernels::JpegScan& scan, std::span<const kernels::JpegCut> cuts) {
  Require(cuts.front().bit == 0 && cuts.front().blocks == 0);
  Require(cuts.back().bit < scan.stream_words * 32 && cuts.back().blocks == scan.blocks);
  Require(cuts[scan.last_interval_piece].blocks + scan.interval_blocks >= scan.blocks);
  for (size_t i = 0; i < scan.pieces; ++i)
    Require(cuts[i + 1].bit >= cuts[i].bit + (cuts[i].blocks == kernels::kSoftCut ? 32 : 0));
}

void CheckStaging(std::span<const std::byte> file) try {
  const std::optional<image::Header> probed = CheckProbe(file);
  if (!probed) return;
  size_t taken = 0;
  const HostAllocator allocate = [&](size_t bytes) { return AllocateOnHeap(taken += bytes); };
  const auto result = image::Stage({file}, {}, kLimits, allocate, file.size() % 32);
  const auto* staged = std::get_if<image::Staged>(&result);
  if (!staged) return;

  const auto need = std::get<image::StagingNeed>(probed->staging);
  const std::span<const std::byte> bytes = staged->jpeg.bytes;
  const auto& header = *reinterpret_cast<const kernels::JpegHeader*>(bytes.data());
  Require(bytes.size() == StagedBytes(header.scan) && bytes.size() <= taken);
  Require(taken <= need.host_bytes && DecoderBytes(header.scan) <= need.device_bytes);
  Require(staged->size == staged->reduction.value_or(Reduction{probed->size}).reduced());
  CheckHeader(header);
  const auto* end = reinterpret_cast<const kernels::JpegCut*>(bytes.data() + bytes.size());
  CheckCuts(header.scan, {end - header.scan.pieces - 1, end});
} catch (const Error& error) {
  Require(BlamesTheFile(error));
}

}  // namespace
}  // namespace fovea::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2 || data[0] != 0xFF || data[1] != 0xD8) return -1;
  fovea::fuzz::CheckStaging(std::as_bytes(std::span(data, size)));
  return 0;
}
