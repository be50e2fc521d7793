#include "fovea/common/image_stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "fovea/common/program.h"

namespace fovea {
namespace {

kernels::ImageRow RowOf(const ExtractInput& input, uint32_t max_size) {
  const Reduction reduction = input.reduction.value_or(Reduction{input.image.size});
  const Size full = reduction.full;
  const Size working = WorkingSize(full, max_size);
  // Kernels index a plane with an int, and SIFT's has four times the pixels and some padding.
  constexpr size_t kMaxPaddedPixels = std::numeric_limits<int>::max() / 4;
  if (working.pixels() + size_t{32} * working.height > kMaxPaddedPixels) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("{}x{} pixels are too many for the kernels; shrink the image with max_size",
                    working.width, working.height));
  }
  const kernels::Frame frame = {
      full.width, full.height, static_cast<float>(static_cast<double>(full.width) / working.width),
      static_cast<float>(static_cast<double>(full.height) / working.height)};
  return {working.width,    working.height,          frame,
          reduction.factor, reduction.overhang_left, reduction.overhang_top};
}

bool NeedsShrinking(const kernels::ImageRow& row) {
  return int64_t{row.width} * row.factor != row.frame.width ||
         int64_t{row.height} * row.factor != row.frame.height;
}

size_t MostBytes(std::span<const ExtractInput> inputs) {
  size_t bytes = 0;
  for (const ExtractInput& input : inputs) bytes = std::max(bytes, input.image.bytes());
  return bytes;
}

}  // namespace

Size WorkingSize(Size image, uint32_t max_size) {
  const int longer = std::max(image.width, image.height);
  if (max_size == 0 || static_cast<uint32_t>(longer) <= max_size) return image;
  const auto shrink = [&](int side) {
    return std::max(1,
                    static_cast<int>(std::lround(static_cast<double>(side) * max_size / longer)));
  };
  return {shrink(image.width), shrink(image.height)};
}

ImageStage::ImageStage(opencl::Lane& lane)
    : lane_(lane), shrink_(CommonProgram(lane), "shrink_image") {}

Batch ImageStage::Upload(std::span<const ExtractInput> inputs, uint32_t max_size, bool keep_depth) {
  std::vector<kernels::ImageRow> rows;
  std::vector<std::vector<kernels::ImageRow>> table;
  for (const ExtractInput& input : inputs)
    table.push_back({rows.emplace_back(RowOf(input, max_size))});
  FillFull(inputs);
  rows_.Set(table);
  const bool masked = inputs.front().mask.has_value();
  if (masked) UploadMasks(inputs);

  const GreyDepth given = inputs.front().image.depth;
  const GreyDepth depth = keep_depth ? given : GreyDepth::kUint8;
  // If any image must be shrunk, the same launch copies the others.
  const bool shrinks = depth != given || std::ranges::any_of(rows, NeedsShrinking);
  Batch batch = {std::move(rows),         rows_, shrinks ? shrunk_ : full_, depth,
                 masked ? masks_ : none_, masked};
  if (!shrinks) return batch;
  const size_t bytes =
      batch.Most([&](Size size) { return GreyView{nullptr, size, depth}.bytes(); });
  shrunk_.Reserve(batch.all(), bytes + kImageSlackBytes);
  lane_.LaunchOn(batch.all(), shrink_, lane_.Items(batch.Most(&Size::pixels), MostBytes(inputs)),
                 rows_, full_, int{given == GreyDepth::kFloat32}, batch.is_float(), shrunk_);
  return batch;
}

void ImageStage::FillFull(std::span<const ExtractInput> inputs) {
  full_.Reserve(opencl::Images::All(inputs.size()), MostBytes(inputs) + kImageSlackBytes);
  jpegs_.clear();
  std::vector<JpegDecoder::Item> items;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GreyView& image = inputs[i].image;
    if (const std::optional<StagedJpeg>& jpeg = inputs[i].jpeg) {
      if (JpegDecoder::SizeOf(*jpeg) != image.size || image.depth != GreyDepth::kUint8)
        throw Error(Reason::kInvalidImage, "the image's size or depth is not its staged JPEG's");
      jpegs_.push_back(i);
      items.push_back({*jpeg, i * full_.stride()});
    } else {
      lane_.Upload(image.pixels, full_[i], image.bytes());
    }
  }
  if (!items.empty()) {
    if (!decoder_) decoder_.emplace(lane_);
    decoder_->Decode(items, full_[0]);
  }
}

void ImageStage::RequestVerdicts() {
  if (!jpegs_.empty()) decoder_->RequestVerdicts();
}

std::optional<JpegDecline> ImageStage::DeclineOf(size_t image) const {
  const auto found = std::ranges::find(jpegs_, image);
  return found == jpegs_.end() ? std::nullopt : decoder_->VerdictOf(found - jpegs_.begin());
}

void ImageStage::UploadMasks(std::span<const ExtractInput> inputs) {
  size_t bytes = 0;
  for (const ExtractInput& input : inputs) bytes = std::max(bytes, input.full_size().pixels());
  masks_.Reserve(opencl::Images::All(inputs.size()), bytes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GreyView mask = inputs[i].mask.value_or(GreyView());
    lane_.Upload(mask.pixels, masks_[i], mask.bytes());
  }
}

}  // namespace fovea
