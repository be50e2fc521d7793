#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <vector>

#include "fovea/common/batch.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/opencl/lane.h"
#include "fovea/sift/layout.h"
#include "fovea/sift/schedule.h"

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane);

// The Gaussian levels of every octave, in one slice for each image (Lowe 2004, section 3). If a
// lone image's do not fit, they are built in several passes, each giving the same bits on its rows
// as one pass would.
class ScaleSpace {
 public:
  explicit ScaleSpace(opencl::Lane& lane);

  // No difference of Gaussians up to `least_extremum` will be searched for. The batch must outlive
  // Build.
  void Plan(const Batch& batch, const SiftOptions& options, const SuppliedKeypoints* supplied,
            size_t max_bytes, float least_extremum = 0);

  // Each pass needs those before it to have been built once. Building the current one does nothing.
  size_t bands() const { return layouts_.front().passes.size(); }
  void Build(size_t pass);

  size_t octave_count(size_t image) const { return layouts_[image].passes.front().octaves.size(); }
  // The most that any image has.
  size_t floats() const { return floats_; }
  size_t octave_count() const { return octave_count_; }

  const Schedule& schedule() const { return schedule_; }
  const opencl::SlicedBuffer& pyramid() const { return pyramid_; }
  const opencl::SlicedBuffer& marks() const { return marks_; }
  const opencl::SlicedBuffer& octaves() const { return octaves_; }

 private:
  // True if it did the first launch's blur as well.
  bool ConvertImages();
  opencl::Grid GridOf(const BlurLaunch& launch) const;

  opencl::Lane& lane_;
  opencl::Kernel convert_;
  opencl::Kernel base_;
  opencl::Kernel blur_;
  opencl::SlicedBuffer pyramid_{lane_};
  opencl::SlicedBuffer marks_{lane_};
  opencl::SlicedTable octaves_{lane_};
  opencl::SlicedTable jobs_{lane_};
  opencl::Table taps_{lane_};

  const Batch* batch_ = nullptr;
  SiftOptions options_;
  Blurs blurs_{options_};
  float least_extremum_ = 0;
  std::vector<Layout> layouts_;
  size_t floats_ = 0;
  size_t octave_count_ = 0;
  Schedule schedule_;
  std::optional<size_t> built_;
  // What the tables hold, if that is a whole scale space: a run of equal sizes needs no new ones.
  std::optional<std::tuple<std::vector<Size>, SiftOptions, size_t>> scheduled_;
};

}  // namespace fovea::sift
