#include "fovea/common/image_stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "fovea/common/program.h"

namespace fovea {

Size WorkingSize(Size image, uint32_t max_size) {
  const int longer = std::max(image.width, image.height);
  if (max_size == 0 || static_cast<uint32_t>(longer) <= max_size) return image;
  const auto shrink = [&](int side) {
    return std::max(1,
                    static_cast<int>(std::lround(static_cast<double>(side) * max_size / longer)));
  };
  return {shrink(image.width), shrink(image.height)};
}

kernels::Frame FrameOf(Size image, Size working) {
  return {image.width, image.height,
          static_cast<float>(static_cast<double>(image.width) / working.width),
          static_cast<float>(static_cast<double>(image.height) / working.height)};
}

ImageStage::ImageStage(opencl::Lane& lane)
    : lane_(lane), shrink_(CommonProgram(lane), "shrink_image") {}

DeviceImage ImageStage::Upload(std::span<const ExtractInput> inputs, Size working,
                               bool keep_depth) {
  const GreyView& image = inputs.front().image;
  // Kernels index a plane with an int, and SIFT's has four times the pixels and some padding.
  constexpr size_t kMaxPaddedPixels = std::numeric_limits<int>::max() / 4;
  if (working.pixels() + size_t{32} * working.height > kMaxPaddedPixels) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("{}x{} pixels are too many for the kernels; shrink the image with max_size",
                    working.width, working.height));
  }
  FillFull(inputs);
  const DeviceImage full = {&full_, image.size, image.depth};
  const DeviceImage wanted = {&shrunk_, working, keep_depth ? image.depth : GreyDepth::kUint8};
  const Reduction grid = inputs.front().reduction.value_or(Reduction{image.size});
  const bool overhangs = grid.full.width % grid.factor != 0 || grid.full.height % grid.factor != 0;
  if (wanted.size == full.size && wanted.depth == full.depth && !overhangs) return full;

  shrunk_.Reserve(GreyView{nullptr, wanted.size, wanted.depth}.bytes() + kImageSlackBytes);
  lane_.Launch(shrink_, lane_.Items(working.pixels(), image.bytes()), full_, full.is_float(),
               image.size.width, grid.full.width, grid.full.height, grid.factor, grid.overhang_left,
               grid.overhang_top, working.width, working.height, wanted.is_float(), shrunk_);
  return wanted;
}

void ImageStage::FillFull(std::span<const ExtractInput> inputs) {
  const GreyView& image = inputs.front().image;
  full_.Reserve(image.bytes() + kImageSlackBytes);
  jpegs_.clear();
  std::vector<JpegDecoder::Item> items;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<StagedJpeg>& jpeg = inputs[i].jpeg) {
      if (JpegDecoder::SizeOf(*jpeg) != image.size || image.depth != GreyDepth::kUint8)
        throw Error(Reason::kInvalidImage, "the image's size or depth is not its staged JPEG's");
      jpegs_.push_back(i);
      items.push_back({*jpeg, full_.OffsetOf(i)});
    } else {
      lane_.Focus(i);
      lane_.Upload(inputs[i].image.pixels, full_, image.bytes());
    }
  }
  if (!items.empty()) {
    if (!decoder_) decoder_.emplace(lane_);
    decoder_->Decode(items, full_);
  }
  lane_.Share(inputs.size());
}

void ImageStage::RequestVerdicts() {
  if (!jpegs_.empty()) decoder_->RequestVerdicts();
}

std::optional<JpegDecline> ImageStage::DeclineOf(size_t image) const {
  const auto found = std::ranges::find(jpegs_, image);
  return found == jpegs_.end() ? std::nullopt : decoder_->VerdictOf(found - jpegs_.begin());
}

DeviceImage ImageStage::UploadMasks(std::span<const ExtractInput> inputs) {
  const std::optional<GreyView>& mask = inputs.front().mask;
  if (!mask) return {&none_};
  mask_.Reserve(mask->bytes());
  for (size_t i = 0; i < inputs.size(); ++i) {
    lane_.Focus(i);
    lane_.Upload(inputs[i].mask.value_or(*mask).pixels, mask_, mask->bytes());
  }
  lane_.Share(inputs.size());
  return {&mask_, mask->size};
}

}  // namespace fovea
