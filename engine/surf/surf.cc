#include "fovea/surf/surf.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "fovea/common/tiled_planes.h"
#include "fovea/kernels/surf/types.h"

namespace fovea::surf {
namespace {

constexpr size_t kCandidateBytes = sizeof(cl_int4);
constexpr double kCubeSamples = 128;  // The work of refining a candidate.
constexpr size_t kBandListBytes = kernels::kSurfPatchSide * sizeof(uint32_t);  // A window, at most.

cl::Program Program(const opencl::Lane& lane) {
  return lane.Program({"common/list.cl", "common/angles.cl", "common/tiles.cl", "common/boxes.cl",
                       "common/quadratic.cl", "surf/types.h", "surf/hessian.cl", "surf/maxima.cl",
                       "surf/window.cl", "surf/orient.cl", "surf/describe.cl"});
}

// The grid of each octave that has room for a maximum: 11 cells of margin around the first layer's.
std::vector<Size> OctaveGrids(Size image, const SurfOptions& options) {
  constexpr int kLeastCells = 23;
  std::vector<Size> grids;
  for (Size grid = image;
       grids.size() < options.octaves && std::min(grid.width, grid.height) >= kLeastCells;
       grid = {grid.width / 2, grid.height / 2}) {
    grids.push_back(grid);
  }
  return grids;
}

size_t MostBands(Size image) { return opencl::CeilDiv(image.height, 64); }

// Of the largest band, with its row more on either side.
size_t ResponseBytes(Size image, const SurfOptions& options, size_t bands) {
  size_t cells = 0;
  for (const Size grid : OctaveGrids(image, options))
    cells += grid.width * (opencl::CeilDiv(grid.height, bands) + 2);
  return cells * options.layers * sizeof(float);
}

size_t QuadBytes(Size image) { return image.pixels() * sizeof(int32_t); }

class SurfPipeline final : public Pipeline {
 public:
  explicit SurfPipeline(PipelineContext& context)
      : lane_(context.lane),
        integral_(context.integral),
        respond_(Program(lane_), "surf_respond"),
        find_maxima_(Program(lane_), "surf_find_maxima"),
        refine_(Program(lane_), "surf_refine"),
        screen_(Program(lane_), "surf_screen"),
        orient_(Program(lane_), "surf_orient"),
        pack_quads_(Program(lane_), "surf_pack_quads"),
        sample_(Program(lane_), "surf_sample"),
        describe_(Program(lane_), "surf_describe") {
    band_count_.Reserve(sizeof(uint32_t));
    lane_.Clear(band_count_, sizeof(uint32_t));
  }

  void Prepare(const PipelineJob& job) override {
    job_ = &job;
    options_ = std::get<SurfOptions>(job.options.algorithm);
    integral_.Build(batch());
    mask_integral_.Forget();
    responded_ = false;

    if (!job.options.detect_only) PackQuads();
  }

  void Detect(KeypointList& list, double threshold, size_t /*band*/) override {
    candidates_.Reserve(list.images(), list.capacity() * kCandidateBytes);
    if (batch().masked) mask_integral_.Build(batch(), IntegralImage::Of::kMasks);
    const auto grids = batch().Each([&](Size image) { return OctaveGrids(image, options_); });
    const auto bytes_in = [&](size_t bands) {
      return batch().Most([&](Size image) { return ResponseBytes(image, options_, bands); });
    };
    size_t bands = 1;
    while (bands < batch().Most(MostBands) && bytes_in(bands) > job_->max_scale_space_bytes)
      ++bands;
    responses_.Reserve(list.images(), bytes_in(bands));
    for (size_t band = 0; band < bands; ++band) {
      if (band > 0) {
        list.StartBand();
        lane_.Finish();  // The table is about to change.
      }
      octaves_.LayOut(grids, options_.layers, band, bands);
      if (!responded_) Respond(list.images());
      DetectInBand(list, static_cast<float>(threshold));
    }
    responded_ = bands == 1;
  }

  void Screen(KeypointList& list) override {
    if (job_->supplied == nullptr)
      return;  // A detected keypoint's filter fits, so its wavelets do.
    const Size size = batch().size(0);
    lane_.Launch(screen_, list.Looping(lane_.tuning().group_size), size.width, size.height,
                 int{options_.upright}, list.counts()[0], list.keypoints()[0], list.capacity());
  }

  void Describe(const Selection& selection, const opencl::Buffer& descriptors) override {
    const opencl::Tuning& tuning = lane_.tuning();
    const Size size = batch().size(selection.image);
    const size_t count = selection.count;
    windows_.Reserve(count * sizeof(kernels::SurfWindow));
    bands_.Reserve(count * kBandListBytes);
    const bool detect_only = job_->options.detect_only;
    lane_.Launch(orient_, {count, tuning.orient_team}, integral_.sums()[selection.image],
                 kernels::IntegralPitch(size.width), size.width, size.height, int{options_.upright},
                 selection.keypoints, selection.keys, windows_, detect_only ? none_ : band_count_,
                 bands_);
    if (detect_only) return;

    patches_.Reserve(count * kernels::kSurfPatchBytes);
    const double samples = job_->row_samples * static_cast<double>(count);
    // About a team a band in a photograph, since one that takes several keeps the device waiting.
    const auto band_teams =
        static_cast<uint32_t>(tuning.shape == opencl::KernelShape::kGpu
                                  ? lane_.Looping(tuning.team_size, samples).groups + count
                                  : 0);
    lane_.Launch(sample_, {band_teams + count, tuning.team_size, 0, samples},
                 quads_[selection.image], size.width, size.height, windows_, band_count_, bands_,
                 band_teams, patches_);
    const size_t rows_a_group = std::max(1, tuning.team_size / kernels::kSurfCells);
    lane_.Launch(describe_, {opencl::CeilDiv(count, rows_a_group), tuning.team_size}, patches_,
                 selection.count, int{options_.extended}, band_count_, descriptors);
  }

 private:
  const Batch& batch() const { return job_->batch; }
  int layers() const { return static_cast<int>(options_.layers); }

  void Respond(opencl::Images images) {
    lane_.LaunchOn(images, respond_, octaves_.Grid(octaves_.elements() * sizeof(float)),
                   batch().table, integral_.sums(), octaves_, layers(), responses_);
  }

  void DetectInBand(KeypointList& list, float threshold) {
    lane_.LaunchOn(list.images(), find_maxima_, octaves_.Grid(0), batch().table, responses_,
                   octaves_, integral_.sums(), layers(), threshold, list.counts(), list.capacity(),
                   candidates_);
    const opencl::SlicedBuffer& mask_sums = batch().masked ? mask_integral_.sums() : batch().masks;
    lane_.LaunchOn(list.images(), refine_, list.Looping(lane_.tuning().team_size, kCubeSamples),
                   batch().table, responses_, octaves_, integral_.sums(), layers(), candidates_,
                   mask_sums, list.counts(), list.keypoints(), list.capacity());
  }

  void PackQuads() {
    whole_image_.LayOut(batch().Each([](Size image) { return std::vector{image}; }), 1);
    quads_.Reserve(batch().all(), batch().Most(QuadBytes));
    lane_.LaunchOn(batch().all(), pack_quads_, whole_image_.Grid(5 * whole_image_.elements()),
                   batch().pixels, whole_image_, quads_);
  }

  opencl::Lane& lane_;
  IntegralImage& integral_;
  opencl::Kernel respond_;
  opencl::Kernel find_maxima_;
  opencl::Kernel refine_;
  opencl::Kernel screen_;
  opencl::Kernel orient_;
  opencl::Kernel pack_quads_;
  opencl::Kernel sample_;
  opencl::Kernel describe_;
  IntegralImage mask_integral_{lane_};
  TiledPlanes octaves_{lane_};
  TiledPlanes whole_image_{lane_};
  opencl::SlicedBuffer responses_{lane_};
  opencl::SlicedBuffer candidates_{lane_};
  opencl::SlicedBuffer quads_{lane_};
  opencl::Buffer windows_{lane_};
  opencl::Buffer band_count_{lane_};  // 0 between one Describe and the next.
  opencl::Buffer bands_{lane_};
  opencl::Buffer patches_{lane_};
  opencl::Buffer none_{lane_};

  const PipelineJob* job_ = nullptr;
  SurfOptions options_;
  bool responded_ = false;  // Whether `responses_` holds the whole images'.
};

DeviceNeed Need(Size image, Size mask, const AlgorithmOptions& algorithm) {
  const auto& options = std::get<SurfOptions>(algorithm);
  return {IntegralImage::Bytes(image) + IntegralImage::Bytes(mask) + QuadBytes(image),
          ResponseBytes(image, options, 1), ResponseBytes(image, options, MostBands(image)),
          sizeof(kernels::SurfWindow) + kBandListBytes + kernels::kSurfPatchBytes, kCandidateBytes};
}

double RowSamples(const AlgorithmOptions& algorithm, Size image, const KeypointScale* supplied) {
  const auto& options = std::get<SurfOptions>(algorithm);
  const double largest_px =
      std::ldexp(9 + 6 * (options.layers + 1), static_cast<int>(options.octaves) - 1);
  // Few detected keypoints come near the largest filter, and none that is far larger than the image
  // is described.
  const double size_px = std::min(supplied != nullptr ? supplied->size_px : largest_px / 4,
                                  2.0 * std::min(image.width, image.height));
  const double side = std::min<double>(2.8 * size_px, kernels::kSurfMaxWindowSamples);
  return side * side;
}

}  // namespace

Algorithm MakeAlgorithm() {
  return {
      .defaults = SurfOptions(),
      .variants = {SurfOptions{.layers = 2, .extended = true, .upright = true}},
      .descriptor_format =
          [](const AlgorithmOptions& options) {
            return DescriptorFormat{DescriptorType::kFloat32,
                                    std::get<SurfOptions>(options).extended ? 128U : 64U};
          },
      .thresholds =
          [](const AlgorithmOptions& options) {
            return ThresholdRange{.given = std::get<SurfOptions>(options).hessian_threshold,
                                  .lowest = 0.01,
                                  .step = 4,
                                  .pixels_a_keypoint = 32};
          },
      .device_need = Need,
      .weight =
          [](const AlgorithmOptions& options) {
            return (std::get<SurfOptions>(options).layers + 2.0) / (SurfOptions().layers + 2);
          },
      .row_samples = RowSamples,
      .make_pipeline = MakePipeline<SurfPipeline>,
  };
}

}  // namespace fovea::surf
