#include "fovea/fast/fast.h"

#include <algorithm>
#include <cmath>

namespace fovea::fast {
namespace {

constexpr double kLevelRatio = 1.2;
constexpr int kRingSide = 7;
constexpr double kPyramidKeypointSize =
    10;  // At level 0. A lone level has OpenCV's, the ring's side.

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program(
      {"common/list.cl", "common/tiles.cl", "fast/pyramid.cl", "fast/corners.cl", "fast/fast.cl"});
}

// Those of the levels that the ring fits in.
std::vector<Size> LevelSizes(Size image, const FastOptions& options) {
  std::vector<Size> sizes;
  for (uint32_t level = 0; level < options.levels; ++level) {
    const double scale = std::pow(kLevelRatio, level);
    const Size size = {static_cast<int>(std::lrint(image.width / scale)),
                       static_cast<int>(std::lrint(image.height / scale))};
    if (std::min(size.width, size.height) < kRingSide) break;
    sizes.push_back(size);
  }
  return sizes;
}

std::vector<float> KeypointSizes(const FastOptions& options) {
  if (options.levels == 1) return {kRingSide};
  std::vector<float> sizes(options.levels);
  for (size_t level = 0; level < sizes.size(); ++level) {
    sizes[level] = static_cast<float>(kPyramidKeypointSize * std::pow(kLevelRatio, level));
  }
  return sizes;
}

// The old side over the new one, with 32 fractional bits.
std::vector<int64_t> Ratio(int size, int old_size) {
  return {((int64_t{old_size} << 32) + size - 1) / size};
}

}  // namespace

Detector::Detector(opencl::Lane& lane)
    : lane_(lane),
      score_(Program(lane), "fast_score"),
      find_maxima_(Program(lane), "fast_find_maxima"),
      rank_(Program(lane), "fast_rank"),
      pyramid_(lane, Program(lane), Ratio) {}

size_t Detector::DeviceBytes(Size image, const FastOptions& options) {
  const std::vector<Size> sizes = LevelSizes(image, options);
  size_t bytes = Pyramid::DeviceBytes(sizes);
  for (const Size size : sizes) bytes += size.pixels();  // Their scores.
  return bytes;
}

std::vector<double> Detector::LevelWeights(const FastOptions& options) {
  std::vector<double> weights(options.levels);
  for (size_t level = 0; level < weights.size(); ++level)
    weights[level] = 1 / std::pow(kLevelRatio, level);
  return weights;
}

void Detector::Prepare(const Batch& batch, const FastOptions& options) {
  batch_ = &batch;
  pyramid_.Build(batch, batch.Each([&](Size image) { return LevelSizes(image, options); }));
  const TiledPlanes& levels = pyramid_.planes();
  keypoint_sizes_.Set(KeypointSizes(options));
  scores_.Reserve(batch.all(), levels.elements());
  lane_.LaunchOn(batch.all(), score_, levels.Grid(2 * levels.elements()), batch.pixels,
                 pyramid_.pixels(), levels, scores_);
}

void Detector::Detect(KeypointList& list, int threshold) {
  const TiledPlanes& levels = pyramid_.planes();
  candidates_.Reserve(list.images(), list.capacity() * kCandidateBytes);
  lane_.LaunchOn(list.images(), find_maxima_, levels.Grid(levels.elements()), scores_, levels,
                 threshold, list.counts(), list.capacity(), candidates_);
  lane_.LaunchOn(list.images(), rank_, list.Looping(lane_.tuning().group_size), batch_->pixels,
                 pyramid_.pixels(), levels, keypoint_sizes_, candidates_, list.counts(),
                 list.keypoints(), list.capacity());
}

}  // namespace fovea::fast
