#include "fovea/verify/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "fovea/opencl/lane.h"
#include "fovea/verify/decision.h"
#include "fovea/verify/ransac.h"
#include "fovea/verify/self_test.h"

namespace fovea {
namespace {

constexpr size_t kMostPairs = 256;  // That share launches.

struct Model {
  GeometryModel model;
  std::optional<Estimate> Estimates::* estimate;
};

// The slowest first, so that the device works on it while the host prepares the others.
constexpr auto kModels = std::to_array<Model>({
    {GeometryModel::kEssential, &Estimates::essential},
    {GeometryModel::kFundamental, &Estimates::fundamental},
    {GeometryModel::kHomography, &Estimates::homography},
});

// Only the matched keypoints are read, since an image is in many pairs.
ImagePoint KeypointOf(const View& view, int32_t row) {
  if (row < 0 || std::cmp_greater_equal(row, view.keypoints.size())) {
    throw Error(Reason::kInvalidKeypoints,
                fmt::format("a match names keypoint {}, but its image has {}; verifying needs an x "
                            "and a y for each descriptor",
                            row, view.keypoints.size()));
  }
  const ImagePoint at = view.keypoints[row];
  if (!std::isfinite(at.x + at.y)) Validate(view, view.keypoints.size());
  return at;
}

MatchedPoints Gather(const MatchedPair& pair, const VerifyOptions& options) {
  MatchedPoints points = {.from = pair.query.camera, .to = pair.train.camera};
  for (const Camera& camera : {points.from, points.to}) Validate(View{.camera = camera}, 0);
  if (options.model == GeometryModel::kEssential && !points.calibrated()) {
    throw Error(Reason::kInvalidKeypoints,
                "the essential matrix needs both cameras' focal lengths; give them, or verify with "
                "the fundamental matrix");
  }
  points.matches.reserve(pair.matches.size());
  for (const Match& match : pair.matches) {
    points.matches.push_back(
        {KeypointOf(pair.query, match.query), KeypointOf(pair.train, match.train)});
  }
  return points;
}

bool IsSought(GeometryModel model, const MatchedPoints& pair, const VerifyOptions& options) {
  return pair.matches.size() >= options.min_inliers &&
         (options.model == model || options.model == GeometryModel::kAuto) &&
         (model != GeometryModel::kEssential || pair.calibrated());
}

opencl::SelfTest VerifySelfTest() {
  return {"verify", [](const opencl::Device& device) {
            Verifier verifier(device);
            return CheckVerification(verifier);
          }};
}

}  // namespace

size_t Verifier::DeviceBytes(size_t matches) {
  return kModels.size() * Ransac::DeviceBytes(matches);
}

size_t Verifier::HostBytes(size_t matches) {
  // The points, the inliers among them, their shifts, and a flag for each model.
  return DeviceBytes(matches) +
         matches * (2 * sizeof(Correspondence) + sizeof(ImagePoint) + kModels.size());
}

class Verifier::Impl {
 public:
  explicit Impl(opencl::Device opened) : device(std::move(opened)) {}

  std::vector<Estimates> Search(std::span<const MatchedPoints> pairs, const VerifyOptions& options,
                                const Checkpoint& checkpoint) {
    try {
      if (!lane) {
        const opencl::Tuning& trusted = TrustedTuning(device, std::array{VerifySelfTest()});
        lane.emplace(device, /*profiling=*/false).Retune(trusted);
      }
      lane->SetCheckpoint(checkpoint);
      return Run(*lane, pairs, options);
    } catch (const cl::Error& error) {
      Recover();
      throw opencl::Translate(error, device.info().name);
    } catch (...) {
      Recover();
      throw;
    }
  }

  opencl::Device device;
  std::optional<opencl::Lane> lane;  // Opened at its first use, since many callers never verify.
  std::map<GeometryModel, Ransac> searches;

 private:
  std::vector<Estimates> Run(opencl::Lane& on, std::span<const MatchedPoints> pairs,
                             const VerifyOptions& options) {
    std::map<GeometryModel, std::vector<const MatchedPoints*>> sought;
    for (const auto& [model, estimate] : kModels) {
      for (const MatchedPoints& pair : pairs) {
        if (IsSought(model, pair, options)) sought[model].push_back(&pair);
      }
      if (!sought.contains(model)) continue;
      // In a scene with depth, a homography has few inliers and would take the most trials of all.
      std::optional<Ransac::Rival> rival;
      if (model == GeometryModel::kHomography && options.model == GeometryModel::kAuto)
        rival = {&searches.at(GeometryModel::kFundamental), kCalibratedShare * kPlanarShare};
      searches.try_emplace(model, on, model).first->second.Start(sought[model], options, rival);
    }
    on.FinishDownloads();
    std::vector<Estimates> estimates(pairs.size());
    for (const auto& [model, estimate] : kModels) {
      if (!sought.contains(model)) continue;
      const std::vector<std::optional<Estimate>> found = searches.at(model).TakeEstimates();
      for (size_t i = 0; i < found.size(); ++i)
        estimates[sought[model][i] - pairs.data()].*estimate = found[i];
    }
    return estimates;
  }

  // After a failure the buffers may be half made, and commands may still be using host memory.
  void Recover() {
    if (lane) lane->Abandon();
    searches.clear();
  }
};

Verifier::Verifier(const opencl::Device& device) : impl_(std::make_unique<Impl>(device)) {}

Verifier::Verifier(Verifier&&) noexcept = default;
Verifier& Verifier::operator=(Verifier&&) noexcept = default;
Verifier::~Verifier() = default;

TwoViewGeometry Verifier::Verify(const MatchedPair& pair, const VerifyOptions& options,
                                 const Checkpoint& checkpoint) {
  PairGeometry result = std::move(VerifyEach({&pair, 1}, options, checkpoint).front());
  if (const auto* error = std::get_if<Error>(&result)) throw Error(*error);
  return std::get<TwoViewGeometry>(std::move(result));
}

std::vector<PairGeometry> Verifier::VerifyEach(std::span<const MatchedPair> pairs,
                                               const VerifyOptions& options,
                                               const Checkpoint& checkpoint) {
  Validate(options);
  std::vector<PairGeometry> results(pairs.size());
  for (size_t first = 0; first < pairs.size(); first += kMostPairs) {
    std::vector<MatchedPoints> batch(std::min(kMostPairs, pairs.size() - first));
    for (size_t i = 0; i < batch.size(); ++i) {
      try {
        batch[i] = Gather(pairs[first + i], options);
      } catch (const Error& error) {
        results[first + i] = error;
      }
    }
    const std::vector<Estimates> estimates = impl_->Search(batch, options, checkpoint);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (std::holds_alternative<Error>(results[first + i])) continue;
      results[first + i] = Decide(batch[i], estimates[i], options);
    }
  }
  return results;
}

void Verifier::SelfTest() {
  RequireRight(impl_->device.info(), VerifySelfTest().name, CheckVerification(*this));
}

size_t Verifier::device_bytes() const { return impl_->lane ? impl_->lane->device_bytes() : 0; }

void Verifier::ReleaseMemory() { impl_->searches.clear(); }

}  // namespace fovea
