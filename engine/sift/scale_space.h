#pragma once

#include <cstddef>
#include <optional>
#include <tuple>

#include "fovea/common/image_stage.h"
#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/opencl/lane.h"
#include "fovea/sift/layout.h"
#include "fovea/sift/schedule.h"

namespace fovea::sift {

cl::Program Program(const opencl::Lane& lane);

// The Gaussian levels of every octave, in one buffer (Lowe 2004, section 3). If they do not fit,
// they are built in several passes, each giving the same bits on its rows as one pass would.
class ScaleSpace {
 public:
  explicit ScaleSpace(opencl::Lane& lane);

  // No difference of Gaussians up to `least_extremum` will be searched for.
  void Plan(const DeviceImage& image, const SiftOptions& options, const SuppliedKeypoints* supplied,
            size_t max_bytes, float least_extremum = 0);

  // Each pass needs those before it to have been built once. Building the current one does nothing.
  size_t passes() const { return layout_.passes.size(); }
  void Build(size_t pass);

  size_t floats() const { return layout_.floats; }
  size_t octave_count() const { return layout_.passes.front().octaves.size(); }
  const Schedule& schedule() const { return schedule_; }
  const opencl::Buffer& pyramid() const { return pyramid_; }
  const opencl::Buffer& marks() const { return marks_; }
  const opencl::Buffer& octaves() const { return octaves_; }

 private:
  // True if it did the first launch's blur as well.
  bool ConvertImage();
  opencl::Grid GridOf(const BlurLaunch& launch) const;

  opencl::Lane& lane_;
  opencl::Kernel convert_;
  opencl::Kernel base_;
  opencl::Kernel blur_;
  opencl::Buffer pyramid_{lane_};
  opencl::Buffer marks_{lane_};
  opencl::Table octaves_{lane_};
  opencl::Table jobs_{lane_};
  opencl::Table taps_{lane_};

  DeviceImage image_;
  SiftOptions options_;
  float least_extremum_ = 0;
  Layout layout_;
  Schedule schedule_;
  std::optional<size_t> built_;
  // What the tables hold, if that is a whole scale space: a run of like images needs no new ones.
  std::optional<std::tuple<Size, SiftOptions, size_t>> scheduled_;
};

}  // namespace fovea::sift
