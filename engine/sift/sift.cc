#include "fovea/sift/sift.h"

#include <cmath>

#include "fovea/sift/scale_space.h"

namespace fovea::sift {
namespace {

kernels::SiftSettings SettingsFor(const SiftOptions& sift, bool opencv_conventions,
                                  const Layout& layout) {
  return {
      .layers = static_cast<int>(sift.layers),
      .octave_count = static_cast<int>(layout.octaves.size()),
      .first_octave = sift.upsample ? -1 : 0,
      .sigma = static_cast<float>(sift.sigma),
      // OpenCV halves an upsampled position without allowing for where pixel centres lie.
      .shift = sift.upsample && !opencv_conventions ? 0.25F : 0,
      .extremum_threshold =
          static_cast<float>(std::floor(0.5 * sift.contrast_threshold / sift.layers * 255)),
      .contrast_threshold = static_cast<float>(sift.contrast_threshold),
      .edge_threshold = static_cast<float>(sift.edge_threshold),
      .upright = sift.upright,
      .lowe = sift.orientation_method == SiftOrientationMethod::kLowe,
      .max_orientations = static_cast<int>(sift.max_orientations),
      .root = sift.root,
      .float_descriptors = sift.descriptor_type == DescriptorType::kFloat32,
  };
}

class SiftPipeline final : public Pipeline {
 public:
  explicit SiftPipeline(PipelineContext& context)
      : lane_(context.lane),
        find_extrema_(Program(lane_), "sift_find_extrema"),
        refine_(Program(lane_), "sift_refine"),
        orient_(Program(lane_), "sift_orient"),
        complete_(Program(lane_), "sift_complete"),
        describe_(Program(lane_), "sift_describe") {}

  void Prepare(const PipelineJob& job) override {
    const auto& options = std::get<SiftOptions>(job.options.algorithm);
    supplied_ = job.supplied;
    detect_only_ = job.options.detect_only;
    space_.Build(job.image, options, /*every_octave=*/supplied_ != nullptr);
    settings_ = SettingsFor(options, job.options.opencv_conventions, space_.layout());
  }

  void Detect(KeypointList& list) override {
    const opencl::Tuning& tuning = lane_.tuning();
    candidates_.Reserve(list.capacity() * sizeof(kernels::SiftCell));
    extrema_.Reserve(list.capacity() * sizeof(kernels::SiftExtremum));

    const opencl::Grid scan = {space_.layout().octaves.back().scan_groups_end, tuning.team_size,
                               space_.layout().floats * sizeof(float)};
    Launch(find_extrema_, scan, list.counts(), list.capacity(), candidates_);
    Launch(refine_, lane_.Looping(tuning.group_size), candidates_, extrema_, list.counts(),
           list.keypoints(), list.capacity());
    if (settings_.upright) return;
    Launch(orient_, lane_.Looping(tuning.orient_team), extrema_, list.counts(), list.keypoints(),
           list.capacity());
  }

  void Describe(const Selection& selection, const opencl::Buffer& descriptors) override {
    if (supplied_ != nullptr) {
      Launch(complete_, {selection.count, lane_.tuning().orient_team},
             int{!supplied_->octaves.empty()}, selection.keypoints, selection.keys);
    }
    if (detect_only_) return;
    Launch(describe_, {selection.count, lane_.tuning().describe_team}, selection.keypoints,
           selection.keys, descriptors);
  }

 private:
  // Every kernel here starts with the same three arguments.
  template <typename... Arguments>
  void Launch(opencl::Kernel& kernel, const opencl::Grid& grid, const Arguments&... arguments) {
    lane_.Launch(kernel, grid, space_.pyramid(), space_.octaves(), settings_, arguments...);
  }

  opencl::Lane& lane_;
  opencl::Kernel find_extrema_;
  opencl::Kernel refine_;
  opencl::Kernel orient_;
  opencl::Kernel complete_;
  opencl::Kernel describe_;
  ScaleSpace space_{lane_};
  opencl::Buffer candidates_{lane_};
  opencl::Buffer extrema_{lane_};

  kernels::SiftSettings settings_{};
  const SuppliedKeypoints* supplied_ = nullptr;
  bool detect_only_ = false;
};

}  // namespace

Algorithm MakeAlgorithm() {
  return {
      .defaults = SiftOptions(),
      .reads_floats = true,
      .descriptor_format =
          [](const AlgorithmOptions& options) {
            return DescriptorFormat{std::get<SiftOptions>(options).descriptor_type,
                                    kernels::kSiftDescriptorLength};
          },
      .device_bytes =
          [](Size image, const AlgorithmOptions& options) {
            return LayOut(image, std::get<SiftOptions>(options), true).floats * sizeof(float) +
                   KeypointList::UsualCapacity(image) *
                       (sizeof(kernels::SiftCell) + sizeof(kernels::SiftExtremum));
          },
      .make_pipeline = MakePipeline<SiftPipeline>,
  };
}

}  // namespace fovea::sift
