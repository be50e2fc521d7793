#include "fovea/sift/patches.h"

namespace fovea::sift {
namespace {

constexpr size_t kSumsBytes = kernels::kSiftDescriptorLength * sizeof(uint32_t);

kernels::SiftPooling PoolingFor(const SiftOptions& options) {
  if (!options.dsp) return {1, 1, 0};
  const double least = options.dsp_min_scale;
  const double range = options.dsp_max_scale - least;
  if (options.dsp_scales == 1) return {1, static_cast<float>(least + range / 2), 0};
  return {static_cast<int>(options.dsp_scales), static_cast<float>(least),
          static_cast<float>(range / (options.dsp_scales - 1))};
}

}  // namespace

PatchStages::PatchStages(opencl::Lane& lane, ScaleSpace& space,
                         const kernels::SiftSettings& settings)
    : lane_(lane),
      space_(space),
      settings_(settings),
      orient_(Program(lane), "sift_orient_adapted"),
      find_frames_(Program(lane), "sift_find_frames"),
      pool_(Program(lane), "sift_pool"),
      finish_(Program(lane), "sift_finish_pooled") {}

size_t PatchStages::BytesPerRow(const SiftOptions& options) {
  return (UsesPatches(options) ? kSumsBytes : 0) + (options.affine ? sizeof(AffineFrame) : 0);
}

void PatchStages::Orient(const opencl::Grid& teams, const opencl::SlicedBuffer& extrema,
                         KeypointList& list) {
  lane_.LaunchOn(list.images(), orient_, teams, space_.pyramid(), space_.octaves(), settings_,
                 extrema, list.counts(), list.keypoints(), list.capacity());
}

void PatchStages::FindFrames(const Selection& selection, const opencl::Buffer& rows, size_t count,
                             double row_samples) {
  frames_.Reserve(selection.count * sizeof(AffineFrame));
  lane_.Launch(find_frames_, opencl::Teams(count, lane_.tuning().orient_team, row_samples),
               space_.pyramid()[selection.image], space_.octaves()[selection.image], settings_,
               selection.keypoints, selection.keys, rows, frames_);
}

void PatchStages::Describe(const Selection& selection, const SiftOptions& options,
                           double row_samples, const opencl::Buffer& descriptors) {
  sums_.Reserve(selection.count * kSumsBytes);
  lane_.Clear(sums_, selection.count * kSumsBytes);
  for (size_t pass = 0; pass < space_.bands(); ++pass) {
    space_.Build(pass);
    lane_.Launch(pool_, opencl::Teams(selection.count, lane_.tuning().describe_team, row_samples),
                 space_.pyramid()[selection.image], space_.octaves()[selection.image], settings_,
                 PoolingFor(options), selection.keypoints, selection.keys,
                 options.affine ? frames_ : none_, sums_);
  }
  lane_.Launch(finish_, lane_.Items(selection.count), settings_, sums_, selection.count,
               descriptors);
}

}  // namespace fovea::sift
