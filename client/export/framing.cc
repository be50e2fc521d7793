#include "fovea/export/framing.h"

#include <fmt/core.h>

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/export/conventions.h"
#include "fovea/image/decode.h"
#include "fovea/image/orientation.h"

namespace fovea::exports {
namespace {

constexpr DecodeOptions kAsStored = {.stored_pixels = true};

// Clockwise, from the image as a viewer shows it to the stored one. A mirrored image has none.
int QuarterTurns(int orientation) {
  if (orientation == 8) return 1;
  if (orientation == 3) return 2;
  return orientation == 6 ? 3 : 0;
}

int Inverse(int orientation) {
  if (orientation == 6) return 8;
  return orientation == 8 ? 6 : orientation;
}

image::Source SourceOf(std::string_view file) { return {std::as_bytes(std::span(file))}; }

image::Limits LimitsOf(uint64_t max_pixels) {
  return {.max_encoded_bytes = UINT64_MAX,
          .max_pixels = max_pixels,
          .max_progressive_scans = UINT32_MAX};
}

std::optional<image::Header> HeaderOf(std::string_view file, const DecodeOptions& options,
                                      uint64_t max_pixels) try {
  return image::Probe(SourceOf(file), options, LimitsOf(max_pixels));
} catch (const Error&) {
  return std::nullopt;
}

// Each pixel takes the one under its centre.
GreyImage Resized(const GreyImage& mask, Size size) {
  if (mask.size == size) return mask;
  const auto under = [](size_t at, size_t from, size_t to) {
    return (2 * at + 1) * from / (2 * to);
  };
  std::vector<size_t> columns(size.width);
  for (size_t x = 0; x < columns.size(); ++x) columns[x] = under(x, mask.size.width, size.width);
  GreyImage resized = {AllocateOnHeap(size.pixels()), size};
  std::byte* to = resized.pixels.get();
  for (int y = 0; y < size.height; ++y) {
    const std::byte* row =
        mask.pixels.get() + under(y, mask.size.height, size.height) * mask.size.width;
    for (const size_t x : columns) *to++ = row[x];
  }
  return resized;
}

}  // namespace

std::string Frame(const Framing& framing, uint64_t max_pixels, client::Request& request) {
  if (!framing.turns_upright && !(framing.masks_are_upright && request.mask)) return {};
  const std::optional<image::Header> shown = HeaderOf(request.image.data(), {}, max_pixels);
  if (!shown) return {};
  const int orientation = shown->exif_orientation;
  // Supplied keypoints are in stored pixels, and bring their own angles.
  const bool turns = framing.turns_upright && QuarterTurns(orientation) != 0 && !request.keypoints;
  if (turns) request.options.set_stored_pixels(false);

  if (!request.mask || !(turns || framing.masks_are_upright)) return {};
  const std::optional<image::Header> given = HeaderOf(request.mask->data(), kAsStored, max_pixels);
  if (!given || (orientation == 1 && given->size == shown->size)) return {};
  GreyImage mask = image::DecodeMask(SourceOf(request.mask->data()), kAsStored,
                                     LimitsOf(max_pixels), AllocateOnHeap);
  if (framing.masks_are_upright) mask = Resized(mask, shown->size);
  if (turns != framing.masks_are_upright && orientation != 1) {
    mask = image::Orient(mask.view(), turns ? orientation : Inverse(orientation), AllocateOnHeap);
  }
  request.mask = client::GreyPixels(reinterpret_cast<const uint8_t*>(mask.pixels.get()), mask.size);

  const auto lean = [](Size size) { return static_cast<int64_t>(size.width) - size.height; };
  if (!framing.masks_are_upright || lean(given->size) * lean(shown->size) >= 0) return {};
  return fmt::format(
      "a viewer shows it as {}x{}, and its mask of {}x{} is stretched to that, as in OpenSfM; if "
      "the mask lies on its side, turn it",
      shown->size.width, shown->size.height, given->size.width, given->size.height);
}

client::Result AsStored(client::Result result) {
  const int turns = QuarterTurns(static_cast<int>(result.header.exif_orientation()));
  if (turns == 0) return result;
  struct Turned {
    std::shared_ptr<const void> other_columns;
    std::vector<Keypoint> keypoints;
    std::vector<AffineFrame> frames;
  };
  Features& features = result.features;
  const auto turned = std::make_shared<Turned>(
      Turned{features.storage,
             {features.keypoints.begin(), features.keypoints.end()},
             {features.affine_frames.begin(), features.affine_frames.end()}});
  Size size = SizeOf(result.header);
  for (int turn = 0; turn < turns; ++turn) {
    const auto last_row = static_cast<float>(size.height - 1);
    for (Keypoint& k : turned->keypoints) {
      k = {last_row - k.y, k.x, k.size, std::fmod(k.angle_deg + 90, 360.0F), k.response};
    }
    for (AffineFrame& f : turned->frames) f = {-f[2], -f[3], f[0], f[1]};
    size = {size.height, size.width};
  }
  features.keypoints = turned->keypoints;
  features.affine_frames = turned->frames;
  features.storage = turned;
  result.header.set_width(size.width);
  result.header.set_height(size.height);
  result.header.set_exif_orientation(1);
  return result;
}

std::optional<std::array<double, 3>> Gravity(std::string_view file, const Exif& exif) {
  constexpr auto kByTurns =
      std::to_array<std::array<double, 3>>({{0, 1, 0}, {-1, 0, 0}, {0, -1, 0}, {1, 0, 0}});
  const std::optional<image::Header> header = HeaderOf(file, {}, UINT64_MAX);
  if (!header) return std::nullopt;
  const int turns = QuarterTurns(header->exif_orientation);
  const bool is_level = header->exif_orientation == 1 && exif.says_upright;
  if (turns == 0 && !is_level) return std::nullopt;
  return kByTurns.at(turns);
}

}  // namespace fovea::exports
