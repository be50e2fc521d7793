#include "fovea/sift/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "fovea/opencl/lane.h"
#include "fovea/sift/filters.h"

namespace fovea::sift {
namespace {

using kernels::SiftOctave;
using Octaves = std::vector<SiftOctave>;

constexpr size_t kGuardFloats = 32;  // Vector loads overshoot the buffer's first and last rows.
constexpr int kLeastBandRows = 4 * kBandRowStep;

// With a bit for each, which is enough for the marks.
size_t BytesOf(size_t floats) { return floats * sizeof(float) + opencl::CeilDiv(floats, 8); }

int RoundToStep(double rows) {
  return static_cast<int>(std::ceil(rows / kBandRowStep)) * kBandRowStep;
}

// Sizes alone, with no place and no rows yet.
Octaves OctaveSizes(Size image, const SiftOptions& options, bool every_octave) {
  const int doubling = options.upsample ? 1 : 0;
  Size size = {image.width << doubling, image.height << doubling};
  int count =
      static_cast<int>(std::lrint(std::log2(std::min(size.width, size.height)) - 2)) + doubling;
  if (options.octaves != 0) count = std::min(count, static_cast<int>(options.octaves));
  Octaves octaves;
  do {
    // An odd number of cache lines, so that a column's pixels do not fight over one cache set.
    const auto pitch = static_cast<int>((opencl::CeilDiv(size.width, 32) | 1) * 32);
    octaves.push_back({.pitch = pitch, .width = size.width, .height = size.height});
    size = {size.width / 2, size.height / 2};
  } while (--count > 0 &&
           (every_octave || std::min(size.width, size.height) > 2 * kernels::kSiftBorder));
  return octaves;
}

// One level of each octave from `first` on.
size_t LevelFloats(const Octaves& octaves, size_t first) {
  size_t floats = 0;
  for (size_t i = first; i < octaves.size(); ++i)
    floats += Size{octaves[i].pitch, octaves[i].height}.pixels();
  return floats;
}

// Of the largest extremum, in its octave's pixels.
double LargestSigma(const SiftOptions& options) {
  return options.sigma * std::exp2((options.layers + 0.5) / options.layers);
}

// How far a patch reads from its centre, in units of its longer half-axis: to a corner, and a tap.
constexpr double kPatchStep = int{kernels::kSiftPatchStepPercent} / 100.0;
constexpr double kPatchReach =
    (int{kernels::kSiftPatchSide} / std::numbers::sqrt2 + 1.25) * kPatchStep;

// Of the patches that descriptors take from this octave, whichever octave their keypoints are on.
double DescriptorPatchRadius(size_t octave, bool last, const SiftOptions& options,
                             const SuppliedKeypoints* supplied) {
  // A patch's shorter axis chooses its level, unless there is none large enough.
  const double elongation = options.affine ? int{kernels::kSiftMaxElongation} : 1;
  const double suited = LargestSigma(options) / kPatchStep * elongation;
  if (!last) return kPatchReach * suited;
  double sigma_px = LargestSigma(options);
  for (size_t i = 0; supplied != nullptr && i < supplied->keypoints.size(); ++i) {
    sigma_px =
        std::max(sigma_px, std::ldexp(double{supplied->keypoints[i].size},
                                      (options.upsample ? 0 : -1) - static_cast<int>(octave)));
  }
  const double scale = options.dsp ? options.dsp_max_scale : 1;
  return kPatchReach * std::max(suited, sigma_px * scale * std::sqrt(elongation));
}

// How far from a band the kernels read, for keypoints that were found on it or that lie on it.
int HaloRows(const Octaves& octaves, size_t octave, const SiftOptions& options,
             const SuppliedKeypoints* supplied) {
  const int first_octave = options.upsample ? -1 : 0;
  const int last = static_cast<int>(octaves.size()) - 1;
  double sigma_px = LargestSigma(options);
  for (size_t i = 0; supplied != nullptr && i < supplied->keypoints.size(); ++i) {
    // A size chooses an octave that suits it, unless there is none large enough.
    const int own =
        supplied->octaves.empty()
            ? last
            : std::clamp(static_cast<int8_t>(supplied->octaves[i]) - first_octave, 0, last);
    if (own != static_cast<int>(octave)) continue;
    sigma_px = std::max(sigma_px,
                        std::ldexp(double{supplied->keypoints[i].size}, -own - first_octave - 1));
  }
  const double radius = options.affine
                            ? kPatchReach * sigma_px * std::sqrt(int{kernels::kSiftMaxElongation})
                            : 3 * sigma_px * std::numbers::sqrt2 * 2.5;
  double rows = radius + int{kernels::kSiftMaxDrift};
  if (UsesPatches(options)) {
    rows = std::max(rows,
                    DescriptorPatchRadius(octave, octave + 1 == octaves.size(), options, supplied));
  }
  return RoundToStep(std::min<double>(rows + 2, octaves[octave].height));
}

// The part of that which the last level needs. Only refinement reads the last two levels for a
// detected keypoint, and the earlier ones reach further anyway, since the later are made from them.
int LastLevelHaloRows(int halo, const SiftOptions& options, const SuppliedKeypoints* supplied) {
  if (supplied != nullptr || UsesPatches(options)) return halo;
  return std::max(halo - BlurMarginRows(static_cast<int>(options.layers), options),
                  std::min(halo, RoundToStep(kernels::kSiftMaxDrift + 2)));
}

// The octaves from `first` on, whole.
Pass LastPass(const Octaves& sizes, size_t first, size_t levels, uint64_t offset) {
  Pass pass = {.octaves = sizes, .first_octave = first, .end_octave = sizes.size()};
  for (size_t i = first; i < sizes.size(); ++i) {
    SiftOctave& octave = pass.octaves[i];
    octave.offset = offset;
    octave.plane = octave.pitch * octave.height;
    octave.bottom = octave.height;
    offset += levels * octave.plane;
  }
  return pass;
}

}  // namespace

int BlurMarginRows(int level, const SiftOptions& options) {
  int rows = 0;
  // Kernels read up to 7 rows more than the radius, under taps of zero.
  for (int later = level + 1; later < static_cast<int>(options.layers) + 3; ++later) {
    rows += RoundToStep(StepRadius(later, options) + 7);
  }
  return rows;
}

size_t WholeBytes(Size image, const SiftOptions& options) {
  return BytesOf(LevelFloats(OctaveSizes(image, options, true), 0) * (options.layers + 3) +
                 2 * kGuardFloats);
}

size_t LeastBytes(Size image, const SiftOptions& options) {
  const Octaves sizes = OctaveSizes(image, options, true);
  const int margin = BlurMarginRows(-1, options);
  size_t band_floats = 0;  // The first octave is the widest, but the last may have a taller halo.
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t rows = kLeastBandRows + 2 * (HaloRows(sizes, i, options, nullptr) + margin);
    band_floats = std::max(band_floats, rows * sizes[i].pitch);
  }
  const size_t floats =
      LevelFloats(sizes, 1) + band_floats * (options.layers + 3) + 2 * kGuardFloats;
  return std::min(BytesOf(floats), WholeBytes(image, options));
}

Layout LayOut(Size image, const SiftOptions& options, const SuppliedKeypoints* supplied,
              size_t max_bytes) {
  const Octaves sizes = OctaveSizes(image, options, supplied != nullptr || options.dsp);
  const size_t levels = options.layers + 3;
  const size_t whole_floats = LevelFloats(sizes, 0) * levels + 2 * kGuardFloats;
  if (BytesOf(whole_floats) <= max_bytes)
    return {{LastPass(sizes, 0, levels, kGuardFloats)}, whole_floats};

  // The seeds of all later octaves come first, and then the room that each pass uses in turn.
  const auto seed_of = [&](size_t octave) -> uint64_t {
    return octave == 0 || octave == sizes.size()
               ? 0
               : kGuardFloats + LevelFloats(sizes, 1) - LevelFloats(sizes, octave);
  };
  const size_t room = kGuardFloats + LevelFloats(sizes, 1);
  Layout layout = {.floats = max_bytes / BytesOf(8) * 8};
  const size_t level_floats =
      (layout.floats - std::min(layout.floats, room + kGuardFloats)) / levels;

  for (size_t octave = 0; octave < sizes.size(); ++octave) {
    if (LevelFloats(sizes, octave) <= level_floats) {
      layout.passes.push_back(LastPass(sizes, octave, levels, room));
      layout.passes.back().seed = seed_of(octave);
      break;
    }
    const SiftOctave& size = sizes[octave];
    const int halo =
        LastLevelHaloRows(HaloRows(sizes, octave, options, supplied), options, supplied);
    const int margin = halo + BlurMarginRows(-1, options);
    const auto held_rows =
        static_cast<int>(std::min<size_t>(level_floats / size.pitch, size.height));
    const int band_rows = held_rows == size.height
                              ? held_rows
                              : (held_rows - 2 * margin) / kBandRowStep * kBandRowStep;
    if (band_rows <= 0) {
      throw Error(
          Reason::kLimitExceeded,
          fmt::format("not even a band of this image's scale space fits in the {} MiB of device "
                      "memory that it may use; shrink the image with max_size",
                      max_bytes >> 20));
    }
    for (int top = 0; top < size.height; top += band_rows) {
      Pass& pass = layout.passes.emplace_back(
          Pass{sizes, octave, octave + 1, halo, seed_of(octave), seed_of(octave + 1)});
      SiftOctave& band = pass.octaves[octave];
      band.top = top;
      band.bottom = std::min(top + band_rows, size.height);
      band.plane = held_rows * size.pitch;
      // Where row 0 would be, which may wrap: kernels keep the whole octave's coordinates.
      band.offset = room - uint64_t{1} * std::max(top - margin, 0) * size.pitch;
    }
  }
  return layout;
}

}  // namespace fovea::sift
