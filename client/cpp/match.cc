#include "fovea/client/match.h"

#include <utility>

namespace fovea::client {

MatchSet MatchSetOf(const Features& features, const Camera& camera) {
  struct Storage {
    std::shared_ptr<const void> descriptors;
    std::vector<ImagePoint> keypoints;
  };
  auto storage = std::make_shared<Storage>(Storage{features.storage});
  storage->keypoints.reserve(features.size());
  for (const Keypoint& at : features.keypoints) storage->keypoints.push_back({at.x, at.y});
  return {DescriptorsOf(features), {storage->keypoints, camera}, std::move(storage)};
}

}  // namespace fovea::client
