// A pinhole stretches what lies far from its axis, so that true matches there fail verification.
// The models that the other matches give hold for all rays, however, and can judge them by angle.
#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "fovea/project/project.h"

namespace fovea::project {

// One thread at a time may call it.
class WideAngleJudge {
 public:
  explicit WideAngleJudge(const Project& project) : project_(project) {}

  // Chooses the inliers again, for a pair that was verified on undistorted keypoints. A sphere has
  // no image plane, so its pair is left with matrices for rays, as in COLMAP: E and H, and no F.
  void Judge(MatchedPair& pair, const v1::VerifyOptions& options);

 private:
  struct Image {
    Lens lens;
    std::vector<Ray> rays;
  };

  const Image& Load(size_t image);

  const Project& project_;
  std::unordered_map<size_t, Image> images_;  // Pairs come in blocks, so few are loaded twice.
  size_t ray_count_ = 0;
};

}  // namespace fovea::project
