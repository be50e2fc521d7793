#include "fovea/cli/image_with_features.h"

#include <fmt/core.h>

#include <span>
#include <utility>
#include <vector>

#include "fovea/cli/named_files.h"
#include "fovea/client/feature_file.h"
#include "fovea/export/cameras.h"

namespace fovea::cli {
namespace {

// The server has judged the image's size by now, or a feature file has stated it.
constexpr image::Limits kAnySize = {.max_encoded_bytes = UINT64_MAX, .max_pixels = UINT64_MAX};

// Far beyond a server's usual limit. A device such as /dev/zero never ends.
constexpr uint64_t kMostImageBytes = uint64_t{2} << 30;

template <typename Work>
auto NamingFile(const std::filesystem::path& file, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const Reason reason = error.reason();
    if (reason != Reason::kInvalidImage && reason != Reason::kUnsupportedFormat &&
        reason != Reason::kLimitExceeded && reason != Reason::kInvalidMask) {
      throw;
    }
    throw Error(reason, fmt::format("{}: {}", file.string(), error.what()));
  }
}

// The grey that the detector saw. The colours of an image that needs stretching show nothing.
image::ColourImage Stretched(const image::Source& source, const DecodeOptions& options) {
  const GreyImage grey = image::Decode(source, options, kAnySize, AllocateOnHeap).image;
  const auto* bytes = static_cast<const uint8_t*>(grey.view().pixels);
  const auto* floats = static_cast<const float*>(grey.view().pixels);
  image::ColourImage photo{grey.size, std::vector<image::Rgb>(grey.size.pixels())};
  for (size_t i = 0; i < photo.pixels.size(); ++i) {
    photo.pixels[i].fill(grey.depth == GreyDepth::kUint8 ? bytes[i]
                                                         : static_cast<uint8_t>(floats[i]));
  }
  return photo;
}

}  // namespace

ImageWithFeatures::ImageWithFeatures(std::filesystem::path image_file,
                                     std::filesystem::path feature_file)
    : image_file_(std::move(image_file)), feature_file_(std::move(feature_file)) {
  RefuseExport(feature_file_);
  RefuseExport(image_file_);
  if (!feature_file_.empty()) result_ = client::ReadFeatureFile(feature_file_);
  if (!image_file_.empty()) image_ = client::ReadImage(image_file_, kMostImageBytes);
}

void ImageWithFeatures::Extract(const client::Client& client, client::Request request,
                                Console& console) {
  request.image = image_;
  result_ = NamingFile(image_file_, [&] { return client.Extract(std::move(request)); });
  for (const std::string& warning : result_->header.warnings()) {
    console.Warn(fmt::format("{}: {}", image_file_.string(), warning));
  }
}

double ImageWithFeatures::FocalLengthPx() const {
  if (!feature_file_.empty()) return 0;
  const v1::ResultHeader& header = result().header;
  const Size size = {static_cast<int>(header.width()), static_cast<int>(header.height())};
  const exports::Intrinsics intrinsics =
      exports::FirstIntrinsics({}, size, exports::ReadExif(image_.data()));
  return intrinsics.focal_length_is_known ? intrinsics.parameters.at(0) : 0;
}

image::ColourImage ImageWithFeatures::Photo() const {
  const v1::ResultHeader& header = result().header;
  const DecodeOptions options = {header.options().stored_pixels(),
                                 header.options().stretch_contrast()};
  const image::Source source = {std::as_bytes(std::span(image_.data()))};
  return NamingFile(image_file_, [&] {
    const Size size = image::Probe(source, options, kAnySize).size;
    if (size != Size{static_cast<int>(header.width()), static_cast<int>(header.height())}) {
      throw Error(
          Reason::kInvalidImage,
          fmt::format("the image is {}x{}, but the features in {} are from one of {}x{}",
                      size.width, size.height, name().string(), header.width(), header.height()));
    }
    return options.stretch_contrast ? Stretched(source, options)
                                    : image::DecodeColour(source, options, kAnySize);
  });
}

}  // namespace fovea::cli
