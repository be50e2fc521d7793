#include "fovea/client/request.h"

#include <span>
#include <string>

#include "fovea/client/internal/wire.h"
#include "fovea/files/system.h"

namespace fovea::client {
namespace {

template <typename T>
std::string BytesOf(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace

v1::Image ReadImage(const std::filesystem::path& file, uint64_t max_bytes) {
  v1::Image image;
  image.set_data(files::ReadFile(file, max_bytes, Reason::kInvalidImage));
  return image;
}

v1::Image GreyPixels(const uint8_t* pixels, Size size) {
  v1::Image image;
  image.set_data(BytesOf(std::span(pixels, size.pixels())));
  image.mutable_raw()->set_width(size.width);
  image.mutable_raw()->set_height(size.height);
  image.mutable_raw()->set_format(v1::PIXEL_FORMAT_GRAY8);
  return image;
}

v1::SuppliedKeypoints PackKeypoints(const SuppliedKeypoints& supplied) {
  v1::SuppliedKeypoints packed;
  packed.set_keypoints(BytesOf(supplied.keypoints));
  packed.set_columns(internal::kKeypointColumns);
  packed.set_octaves(BytesOf(supplied.octaves));
  packed.set_class_ids(BytesOf(supplied.class_ids));
  return packed;
}

}  // namespace fovea::client
