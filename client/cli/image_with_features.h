#pragma once

#include <filesystem>
#include <optional>

#include "fovea/cli/console.h"
#include "fovea/client/client.h"
#include "fovea/image/colour.h"

namespace fovea::cli {

// What `fovea draw` and `fovea match` work on: an image, its features, or both. Errors name the
// file that they concern.
class ImageWithFeatures {
 public:
  // Reads each file whose path is not empty.
  ImageWithFeatures(std::filesystem::path image_file, std::filesystem::path feature_file);

  const std::filesystem::path& name() const {
    return feature_file_.empty() ? image_file_ : feature_file_;
  }
  bool has_features() const { return result_.has_value(); }
  const client::Result& result() const { return result_.value(); }

  // `request` lacks only its image.
  void Extract(const client::Client& client, client::Request request, Console& console);

  // From the image's EXIF; 0 if that has none, or if the features are from a file.
  double FocalLengthPx() const;

  // The image, turned as it was for its features. Throws if it has not their size.
  image::ColourImage Photo() const;

 private:
  std::filesystem::path image_file_;
  std::filesystem::path feature_file_;
  v1::Image image_;
  std::optional<client::Result> result_;
};

}  // namespace fovea::cli
