#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/common/integral_image.h"
#include "fovea/common/keypoint_list.h"
#include "fovea/core/features.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// A batch's work, as an algorithm sees it.
struct PipelineJob {
  const Batch& batch;
  const ExtractOptions& options;
  const SuppliedKeypoints* supplied = nullptr;  // Only for a lone image.
  size_t max_scale_space_bytes = SIZE_MAX;      // A larger one is done in bands of rows.
  double row_samples = 0;                       // The work of describing a keypoint.
};

// The keypoints that an image's result will hold: row i is keypoints[index_of(keys[i])].
struct Selection {
  size_t image = 0;
  const opencl::Memory& keypoints;
  const opencl::Memory& keys;
  uint32_t count = 0;
};

// What is particular to one algorithm. Masks, supplied keypoints, max_features, order and max_size
// are not: the Extractor does them between these calls, which it makes in this order. They only
// queue work, and a pipeline belongs to one lane.
class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // Builds what detecting and describing both read, such as a scale space. The job outlives the
  // other calls.
  virtual void Prepare(const PipelineJob& job) = 0;

  // A scale space that is too large for memory is built and searched in this many bands of rows.
  // A pipeline need report them only if it overrides DescribeFound.
  virtual size_t Bands() const { return 1; }

  // Adds a band's keypoints to the lists of list.images(). The bands come in order, and then again
  // if a list overflows, or for one image with another threshold for min_features. It is not called
  // when keypoints are supplied.
  virtual void Detect(KeypointList& list, double threshold, size_t band) = 0;

  // Marks the listed keypoints that cannot be described, and completes those that were supplied.
  virtual void Screen(KeypointList& /*list*/) {}

  // If max_features is to be shared among the values of `octave`, and not given to the strongest,
  // the weight of each.
  virtual std::vector<double> GroupWeights() const { return {}; }

  // Whether a share that its group cannot fill goes to the others. If not, the weights are the
  // shares themselves.
  virtual bool PassesSharesOn() const { return true; }

  // Fills in what the selected keypoints still lack, such as their angles, and unless the job only
  // detects, writes a row of `descriptors` for each. A long result is done in several parts.
  virtual void Describe(const Selection& selection, const opencl::Buffer& descriptors) = 0;

  // The same for keypoints straight from the list, which all lie on the band that was searched
  // last. Some may be marked as left out. See DescriptorStore.
  virtual void DescribeFound(const Selection& found, const opencl::Buffer& descriptors) {
    Describe(found, descriptors);
  }

  // Whether several parts are as good as one.
  virtual bool DescribesInParts() const { return true; }

  // If the result has affine frames, where Describe leaves each row's, scaled to determinant 1.
  // Such a pipeline must not describe in parts.
  virtual const opencl::Buffer* AffineFrames() const { return nullptr; }
};

// What the pipelines of one lane share.
struct PipelineContext {
  opencl::Lane& lane;
  IntegralImage& integral;  // Built for the batch by whichever needs it first.
  // Another algorithm's pipeline by name, for its detector.
  std::function<Pipeline&(std::string_view)> pipeline;
};

}  // namespace fovea
