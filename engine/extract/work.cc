#include "fovea/extract/work.h"

#include <algorithm>

#include "fovea/common/image_stage.h"
#include "fovea/common/threshold_search.h"
#include "fovea/extract/registry.h"

namespace fovea {
namespace {

constexpr double kSamplesAPixel = 20;  // What takes as long as SIFT spends on a pixel.
constexpr double kLeastPixelsAKeypoint = 100;
constexpr double kShareOfDetection = 0.25;  // In the work on an image.
// About as many pixels are uploaded in the time that SIFT spends on one.
constexpr size_t kUploadedPixelsAPixel = 12;

struct Samples {
  double most = 0;
  double total = 0;
};

Samples OfSupplied(Size image, const ExtractOptions& options, const SuppliedKeypoints& supplied) {
  const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
  if (algorithm.row_samples == nullptr) return {};
  const Size working = WorkingSize(image, options.max_size);
  const double scale = static_cast<double>(working.width) / image.width;
  Samples samples;
  for (size_t i = 0; i < supplied.keypoints.size(); ++i) {
    KeypointScale keypoint = {std::max(supplied.keypoints[i].size * scale, 0.0)};
    if (!supplied.octaves.empty()) keypoint.octave = supplied.octaves[i];
    const double own = algorithm.row_samples(options.algorithm, working, &keypoint);
    samples = {std::max(samples.most, own), samples.total + own};
  }
  return samples;
}

}  // namespace

double RowSamples(Size image, const ExtractOptions& options, const SuppliedKeypoints* supplied) {
  if (supplied != nullptr) return OfSupplied(image, options, *supplied).most;
  const Algorithm& algorithm = FindAlgorithm(NameOf(options.algorithm));
  if (algorithm.row_samples == nullptr) return opencl::Grid::kLeastGroupSamples;
  return algorithm.row_samples(options.algorithm, WorkingSize(image, options.max_size), nullptr);
}

Work EstimateWork(Size image, const ExtractOptions& options, const SuppliedKeypoints* supplied,
                  size_t found_rows) {
  const Size working = WorkingSize(image, options.max_size);
  const AlgorithmOptions detector = BorrowedDetector(options.algorithm).value_or(options.algorithm);
  Work work = {static_cast<double>(working.pixels()) *
               FindAlgorithm(NameOf(detector)).weight(detector)};
  if (supplied != nullptr) {
    work.keypoints =
        std::max(kLeastPixelsAKeypoint * static_cast<double>(supplied->keypoints.size()),
                 OfSupplied(image, options, *supplied).total / kSamplesAPixel);
    return work;
  }
  if (options.min_features != 0) {
    work.retries = work.pixels * kShareOfDetection * MostRetries(ThresholdsOf(options.algorithm));
  }
  const size_t beyond = found_rows - std::min(found_rows, KeypointList::UsualCapacity(working));
  work.keypoints =
      static_cast<double>(beyond) * RowSamples(image, options, nullptr) / kSamplesAPixel;
  return work;
}

bool CanShareLaunches(const ExtractInput& a, const ExtractInput& b) {
  return a.image.depth == b.image.depth && a.mask.has_value() == b.mask.has_value() &&
         !a.keypoints && !b.keypoints;
}

size_t MostTogether(Size image, const ExtractOptions& options, const opencl::Tuning& tuning) {
  // However far it is shrunk, the others would wait for its upload, and take as much room for
  // theirs.
  const size_t pixels = std::max({WorkingSize(image, options.max_size).pixels(),
                                  image.pixels() / kUploadedPixelsAPixel, size_t{1}});
  return std::clamp<size_t>(tuning.shared_pixels / pixels, 1, opencl::kMostImages);
}

}  // namespace fovea
