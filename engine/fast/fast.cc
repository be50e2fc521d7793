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
  return lane.Program({"common/list.cl", "common/tiles.cl", "fast/corners.cl", "fast/fast.cl"});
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

// The sides of the level before each one over its own, with 32 fractional bits.
std::vector<cl_ulong2> Ratios(const std::vector<Size>& sizes) {
  const auto ratio = [](uint64_t larger, uint64_t smaller) {
    return opencl::CeilDiv(larger << 32, smaller);
  };
  std::vector<cl_ulong2> ratios(sizes.size());
  for (size_t level = 1; level < sizes.size(); ++level) {
    ratios[level] = {{ratio(sizes[level - 1].width, sizes[level].width),
                      ratio(sizes[level - 1].height, sizes[level].height)}};
  }
  return ratios;
}

}  // namespace

Detector::Detector(opencl::Lane& lane)
    : lane_(lane),
      shrink_(Program(lane), "fast_shrink"),
      score_(Program(lane), "fast_score"),
      find_maxima_(Program(lane), "fast_find_maxima"),
      rank_(Program(lane), "fast_rank") {}

size_t Detector::DeviceBytes(Size image, const FastOptions& options) {
  size_t bytes = 0;
  for (const Size size : LevelSizes(image, options)) bytes += 2 * size.pixels();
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
  const auto sizes = batch.Each([&](Size image) { return LevelSizes(image, options); });
  std::vector<std::vector<cl_ulong2>> ratios;
  size_t pyramid_bytes = 0;
  for (const std::vector<Size>& own : sizes) {
    ratios.push_back(Ratios(own));
    size_t bytes = 0;
    for (size_t level = 1; level < own.size(); ++level) bytes += own[level].pixels();
    pyramid_bytes = std::max(pyramid_bytes, bytes);
  }
  levels_.LayOut(sizes, 1);
  ratios_.Set(ratios);
  keypoint_sizes_.Set(KeypointSizes(options));
  pyramid_.Reserve(batch.all(), pyramid_bytes + kImageSlackBytes);
  scores_.Reserve(batch.all(), levels_.elements());

  for (size_t level = 1; level < levels_.count(); ++level) {
    lane_.LaunchOn(batch.all(), shrink_, levels_.GridOf(level), batch.pixels, pyramid_, levels_,
                   ratios_, static_cast<int>(level));
  }
  lane_.LaunchOn(batch.all(), score_, levels_.Grid(2 * levels_.elements()), batch.pixels, pyramid_,
                 levels_, scores_);
}

void Detector::Detect(KeypointList& list, int threshold) {
  candidates_.Reserve(list.images(), list.capacity() * kCandidateBytes);
  lane_.LaunchOn(list.images(), find_maxima_, levels_.Grid(levels_.elements()), scores_, levels_,
                 threshold, list.counts(), list.capacity(), candidates_);
  lane_.LaunchOn(list.images(), rank_, list.Looping(lane_.tuning().group_size), batch_->pixels,
                 pyramid_, levels_, keypoint_sizes_, candidates_, list.counts(), list.keypoints(),
                 list.capacity());
}

}  // namespace fovea::fast
