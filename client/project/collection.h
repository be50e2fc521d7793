#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fovea/project/project.h"

namespace fovea::project {

// What one reading of every image's features shows. Any thread may call it.
class Collection {
 public:
  struct Image {
    std::string error;  // Why it cannot be matched, if it cannot. The rest is then unknown.
    uint64_t fingerprint = 0;
    size_t feature_count = 0;
    std::string kind;
    bool kind_is_guess = false;  // From the values, since the project does not say.
    DescriptorFormat format;
    bool lens_is_wide = false;
    bool focal_is_known = false;
  };

  // Reads on several threads, and meanwhile tells `on_progress` how many images are done.
  Collection(const Project& project, const Rules& rules,
             const std::function<void(size_t)>& on_progress);

  const Image& operator[](size_t image) const { return images_[image]; }
  size_t size() const { return images_.size(); }

  // It changes whenever either image's features do, and is the same in either order.
  uint64_t StampOf(size_t a, size_t b) const {
    return images_[a].fingerprint + images_[b].fingerprint;
  }

  // The features, with keypoints that suit CameraOf. Throws if they have changed.
  ImageFeatures Load(size_t image) const;

 private:
  Image Inspect(size_t image, const Rules& rules) const;
  uint64_t FingerprintOf(size_t image, const ImageFeatures& features) const;

  const Project& project_;
  std::vector<Image> images_;
};

Camera CameraOf(const ImageFeatures& features);

bool AreOfOneKind(const Collection::Image& a, const Collection::Image& b);

// Such as "RootSIFT, 128 bytes".
std::string DescribeKind(const Collection::Image& image);

}  // namespace fovea::project
