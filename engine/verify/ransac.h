#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "fovea/core/geometry.h"
#include "fovea/core/host_memory.h"
#include "fovea/kernels/verify/types.h"
#include "fovea/opencl/lane.h"
#include "fovea/verify/matched_points.h"

namespace fovea {

// The best model of one kind for a pair.
struct Estimate {
  Matrix3 matrix;
  Matrix3 in_pixels;  // The same, except for an essential matrix, which is for rays.
};

// LO-RANSAC for one kind of model, in a batch of pairs that share every launch. Trials come in
// rounds that grow, and a pair that has had enough sits the later ones out. The host is not asked
// between rounds.
class Ransac {
 public:
  // Another model's search in the same pairs, which is already queued. This one stops once it would
  // have found any model that has `share` of the other's inliers.
  struct Rival {
    const Ransac* search;
    double share;
  };

  // For one pair.
  static size_t DeviceBytes(size_t matches);

  Ransac(opencl::Lane& lane, GeometryModel model);

  // Queues the search, and the download of its results. Each pair needs more matches than a sample.
  void Start(std::span<const MatchedPoints* const> pairs, const VerifyOptions& options,
             const std::optional<Rival>& rival);

  // For each of those pairs, once the lane has finished its downloads.
  std::vector<std::optional<Estimate>> TakeEstimates();

 private:
  struct Frames {
    Normalisation from;
    Normalisation to;
  };

  Ransac(opencl::Lane& lane, GeometryModel model, const cl::Program& program);

  void Upload(std::span<const MatchedPoints* const> pairs, const VerifyOptions& options);
  void RunRounds(size_t most_matches, const VerifyOptions& options, const Rival& rival);
  kernels::ModelSearch* searches() const;

  opencl::Lane& lane_;
  GeometryModel model_;
  opencl::Kernel draw_;
  opencl::Kernel optimise_;

  std::vector<Frames> frames_;
  HostBlock staging_;  // The searches, and then the matches.
  opencl::Buffer searches_{lane_};
  opencl::Buffer matches_{lane_};
  opencl::Buffer candidates_{lane_};
};

}  // namespace fovea
