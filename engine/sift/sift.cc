#include "fovea/sift/sift.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fovea/common/threshold_search.h"
#include "fovea/sift/patches.h"
#include "fovea/sift/scale_space.h"
#include "fovea/sift/work.h"

namespace fovea::sift {
namespace {

kernels::SiftSettings SettingsFor(const SiftOptions& sift, bool opencv_conventions,
                                  size_t octave_count) {
  return {
      .layers = static_cast<int>(sift.layers),
      .octave_count = static_cast<int>(octave_count),
      .first_octave = sift.upsample ? -1 : 0,
      .sigma = static_cast<float>(sift.sigma),
      // OpenCV halves an upsampled position without allowing for where pixel centres lie.
      .shift = sift.upsample && !opencv_conventions ? 0.25F : 0,
      .edge_threshold = static_cast<float>(sift.edge_threshold),
      .upright = sift.upright,
      .lowe = sift.orientation_method == SiftOrientationMethod::kLowe,
      .max_orientations = static_cast<int>(sift.max_orientations),
      .root = sift.root,
      .float_descriptors = sift.descriptor_type == DescriptorType::kFloat32,
  };
}

// What a sample must exceed, in grey levels, to be refined at all. OpenCV rounds it down to a whole
// number, but at 0 every pixel of a flat sky would be a candidate, by its rounding error.
float ExtremumThreshold(double contrast_threshold, int layers) {
  const double half = 0.5 * contrast_threshold / layers * 255;
  return static_cast<float>(std::max({std::floor(half), half / 8, 0.001}));
}

ThresholdRange Thresholds(const AlgorithmOptions& options) {
  return {.given = std::get<SiftOptions>(options).contrast_threshold,
          .lowest = 0.0005,
          .pixels_a_keypoint = 24};
}

// What decides which blur an octave and a layer stand for.
auto ScaleSpaceOf(const SiftOptions& sift) {
  return std::tuple(sift.layers, sift.sigma, sift.upsample, sift.octaves);
}

bool SharesOctaves(const AlgorithmOptions& options, const AlgorithmOptions* detected_with,
                   const SuppliedKeypoints& supplied) {
  const auto& sift = std::get<SiftOptions>(options);
  // OpenCV's SIFT has our defaults, and its callers can choose only the layers and sigma.
  const SiftOptions theirs = detected_with
                                 ? std::get<SiftOptions>(*detected_with)
                                 : SiftOptions{.layers = sift.layers, .sigma = sift.sigma};
  if (ScaleSpaceOf(theirs) != ScaleSpaceOf(sift)) return false;
  if (detected_with != nullptr) return true;

  // It packs a layer from 1 up into the second byte, where other detectors leave 0. People scale
  // the sizes and keep the levels, so sizes are asked only for a rarer scale space.
  const bool is_usual = ScaleSpaceOf(sift) == ScaleSpaceOf({});
  for (size_t i = 0; i < supplied.octaves.size(); ++i) {
    const auto packed = static_cast<uint32_t>(supplied.octaves[i]);
    const uint32_t layer = (packed >> 8U) & 0xFFU;
    if (packed >> 24U != 0 || layer < 1 || layer > sift.layers) return false;
    if (is_usual) continue;
    const double octaves_up = std::log2(supplied.keypoints[i].size / (2 * sift.sigma));
    const double layer_by_size = (octaves_up - static_cast<int8_t>(packed)) * sift.layers;
    if (std::abs(layer_by_size - layer) > 0.51) return false;
  }
  return true;
}

class SiftPipeline final : public Pipeline {
 public:
  explicit SiftPipeline(PipelineContext& context)
      : lane_(context.lane),
        find_extrema_(Program(lane_), "sift_find_extrema"),
        orient_(Program(lane_), "sift_orient"),
        choose_levels_(Program(lane_), "sift_choose_levels"),
        list_band_(Program(lane_), "sift_list_band"),
        fill_angles_(Program(lane_), "sift_fill_angles"),
        describe_(Program(lane_), "sift_describe") {}

  void Prepare(const PipelineJob& job) override {
    const auto& options = std::get<SiftOptions>(job.options.algorithm);
    options_ = options;
    supplied_ = job.supplied;
    detect_only_ = job.options.detect_only;
    row_samples_ = job.row_samples;
    const ThresholdRange range = Thresholds(job.options.algorithm);
    const double lowest =
        job.options.min_features == 0 ? range.given : std::min(range.given, range.lowest);
    space_.Plan(job.batch, options, supplied_, job.max_scale_space_bytes,
                ExtremumThreshold(lowest, static_cast<int>(options.layers)));
    settings_ = SettingsFor(options, job.options.opencv_conventions, space_.octave_count());
    space_.Build(0);
  }

  size_t Bands() const override { return space_.bands(); }

  void Detect(KeypointList& list, double threshold, size_t band) override {
    settings_.contrast_threshold = static_cast<float>(threshold);
    settings_.extremum_threshold = ExtremumThreshold(threshold, settings_.layers);
    settings_.octave_count = static_cast<int>(space_.octave_count());
    extrema_.Reserve(list.images(), list.capacity() * sizeof(kernels::SiftExtremum));
    space_.Build(band);
    DetectInBand(list);
  }

  void Screen(KeypointList& list) override {
    if (supplied_ == nullptr || !supplied_->octaves.empty()) return;
    lane_.Launch(choose_levels_, lane_.Looping(lane_.tuning().group_size), settings_,
                 list.counts()[0], list.keypoints()[0], list.capacity());
  }

  void Describe(const Selection& selection, const opencl::Buffer& descriptors) override {
    settings_.octave_count = static_cast<int>(space_.octave_count(selection.image));
    const bool from_pixels = !detect_only_ && !UsesPatches(options_);
    if (from_pixels || options_.affine || supplied_ != nullptr) {
      for (size_t band = 0; band < space_.bands(); ++band) {
        space_.Build(band);
        CompleteInBand(selection, from_pixels ? &descriptors : nullptr);
      }
    }
    if (!detect_only_ && !from_pixels)
      patches_.Describe(selection, options_, row_samples_, descriptors);
  }

  void DescribeFound(const Selection& found, const opencl::Buffer& descriptors) override {
    Launch(describe_, opencl::Teams(found.count, lane_.tuning().describe_team, row_samples_), found,
           none_, descriptors);
  }

  // Each part would build the bands again.
  bool DescribesInParts() const override { return space_.bands() == 1 && !options_.affine; }

  const opencl::Buffer* AffineFrames() const override {
    return options_.affine ? &patches_.frames() : nullptr;
  }

 private:
  // Does what needs only a keypoint's own octave.
  void CompleteInBand(const Selection& selection, const opencl::Buffer* descriptors) {
    const bool banded = space_.bands() > 1;
    const opencl::Buffer& rows = banded ? band_rows_ : none_;
    const size_t count = banded ? ListBandRows(selection) : selection.count;
    if (options_.affine) {
      patches_.FindFrames(selection, rows, count, row_samples_);
    } else if (supplied_ != nullptr) {
      Launch(fill_angles_, opencl::Teams(count, lane_.tuning().orient_team, row_samples_),
             selection, rows);
    }
    if (descriptors == nullptr) return;
    Launch(describe_, opencl::Teams(count, lane_.tuning().describe_team, row_samples_), selection,
           rows, *descriptors);
  }

  void DetectInBand(KeypointList& list) {
    const opencl::Tuning& tuning = lane_.tuning();
    const opencl::Grid scan = {space_.schedule().scan_groups, tuning.team_size, 0,
                               2.0 * static_cast<double>(space_.floats())};
    lane_.LaunchOn(list.images(), find_extrema_, scan, space_.pyramid(), space_.octaves(),
                   settings_, space_.marks(), extrema_, list.counts(), list.keypoints(),
                   list.capacity());
    if (settings_.upright) return;
    const opencl::Grid teams = list.Looping(tuning.orient_team, OrientSamples(options_));
    if (options_.affine) {
      patches_.Orient(teams, extrema_, list);
      return;
    }
    lane_.LaunchOn(list.images(), orient_, teams, space_.pyramid(), space_.octaves(), settings_,
                   extrema_, list.counts(), list.keypoints(), list.capacity());
  }

  // Returns how many there are.
  uint32_t ListBandRows(const Selection& selection) {
    uint32_t count = 0;
    band_rows_.Reserve((selection.count + 1) * sizeof(count));
    lane_.Clear(band_rows_, sizeof(count));
    Launch(list_band_, lane_.Items(selection.count), selection, selection.count, band_rows_);
    lane_.Download(band_rows_, &count, sizeof(count));
    return count;
  }

  // The kernels that take a selection start with the same five arguments.
  template <typename... Arguments>
  void Launch(opencl::Kernel& kernel, const opencl::Grid& grid, const Selection& selection,
              const Arguments&... arguments) {
    lane_.Launch(kernel, grid, space_.pyramid()[selection.image], space_.octaves()[selection.image],
                 settings_, selection.keypoints, selection.keys, arguments...);
  }

  opencl::Lane& lane_;
  opencl::Kernel find_extrema_;
  opencl::Kernel orient_;
  opencl::Kernel choose_levels_;
  opencl::Kernel list_band_;
  opencl::Kernel fill_angles_;
  opencl::Kernel describe_;
  ScaleSpace space_{lane_};
  opencl::SlicedBuffer extrema_{lane_};
  opencl::Buffer band_rows_{lane_};
  opencl::Buffer none_{lane_};

  SiftOptions options_;
  kernels::SiftSettings settings_{};
  PatchStages patches_{lane_, space_, settings_};
  const SuppliedKeypoints* supplied_ = nullptr;
  bool detect_only_ = false;
  double row_samples_ = 0;
};

}  // namespace

Algorithm MakeAlgorithm() {
  return {
      .defaults = SiftOptions(),
      .variants = {SiftOptions{.layers = 4,
                               .sigma = 1.3,
                               .upsample = false,
                               .max_orientations = 1,
                               .orientation_method = SiftOrientationMethod::kLowe,
                               .root = true,
                               .descriptor_type = DescriptorType::kFloat32},
                   SiftOptions{.upsample = false,
                               .dsp = true,
                               .dsp_scales = 3,
                               .dsp_min_scale = 0.5,
                               .dsp_max_scale = 2,
                               .affine = true}},
      .reads_floats = true,
      .describes_in_parts = false,
      .descriptor_format =
          [](const AlgorithmOptions& options) {
            return DescriptorFormat{std::get<SiftOptions>(options).descriptor_type,
                                    kernels::kSiftDescriptorLength};
          },
      .thresholds = Thresholds,
      .device_need =
          [](Size image, Size /*mask*/, const AlgorithmOptions& algorithm) {
            const auto& options = std::get<SiftOptions>(algorithm);
            return DeviceNeed{0,
                              WholeBytes(image, options),
                              LeastBytes(image, options),
                              sizeof(uint32_t) + PatchStages::BytesPerRow(options),
                              sizeof(kernels::SiftExtremum),
                              options.affine,
                              !UsesPatches(options)};
          },
      .weight = Weight,
      .row_samples = RowSamples,
      .shares_octaves = SharesOctaves,
      .make_pipeline = MakePipeline<SiftPipeline>,
  };
}

}  // namespace fovea::sift
