// use_engine: uses every name of the engine's headers, on a.png.

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <source_location>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/features.h"
#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"
#include "fovea/core/input.h"
#include "fovea/core/matches.h"
#include "fovea/core/options.h"
#include "fovea/core/version.h"
#include "fovea/extract/extractor.h"
#include "fovea/image/decode.h"
#include "fovea/match/matcher.h"
#include "fovea/opencl/device.h"
#include "fovea/opencl/discovery.h"
#include "fovea/opencl/profile.h"
#include "fovea/opencl/tuning.h"

namespace fovea {
namespace {

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(where.line()) + " does not hold");
}

template <auto... kValues>
constexpr bool CountFrom(int first) {
  return ((static_cast<int>(kValues) == first++) && ...);
}

using enum Reason;
static_assert(CountFrom<kInvalidRequest, kInvalidOption, kInvalidImage, kUnsupportedFormat,
                        kInvalidMask, kInvalidKeypoints, kLimitExceeded, kNotBuilt, kOverloaded,
                        kOutOfMemory, kDeviceFault, kUnavailable, kCancelled, kDeadlineExceeded,
                        kUnauthenticated, kInternal, kInvalidDescriptors>(1));
using enum SelectionMethod;
static_assert(CountFrom<kUsual, kStrongest, kLargest, kResponseSize, kEven>(0));
using enum image::PixelFormat;
static_assert(CountFrom<kGray8, kRgb8, kBgr8, kRgba8, kBgra8, kGray16, kGrayFloat32>(1));
using enum opencl::DeviceKind;
static_assert(CountFrom<kGpu, kCpu, kOther>(1));
static_assert(
    CountFrom<DescriptorType::kUint8, DescriptorType::kFloat32, DescriptorType::kBinary>(1));
static_assert(CountFrom<SiftOrientationMethod::kOpenCv, SiftOrientationMethod::kLowe>(1));
static_assert(GreyDepth::kUint8 != GreyDepth::kFloat32);
static_assert(opencl::KernelShape::kGpu != opencl::KernelShape::kCpu);
static_assert(Keypoint{1, 2, 3, 4, 5} ==
              Keypoint{.x = 1, .y = 2, .size = 3, .angle_deg = 4, .response = 5});
static_assert(Match{1, 2, 3} == Match{.query = 1, .train = 2, .distance = 3});
static_assert(Size{1, 2} == Size{.width = 1, .height = 2});
static_assert(sizeof(AffineFrame) == 4 * sizeof(float));

// Each is given its default.
void UseOptions() {
  const SiftOptions sift = {.layers = 3,
                            .contrast_threshold = 0.04,
                            .edge_threshold = 10,
                            .sigma = 1.6,
                            .upsample = true,
                            .octaves = 0,
                            .upright = false,
                            .max_orientations = 0,
                            .orientation_method = SiftOrientationMethod::kOpenCv,
                            .root = false,
                            .descriptor_type = DescriptorType::kUint8,
                            .dsp = false,
                            .dsp_scales = 10,
                            .dsp_min_scale = 1.0 / 6,
                            .dsp_max_scale = 3,
                            .affine = false};
  const SurfOptions surf = {
      .hessian_threshold = 100, .octaves = 4, .layers = 3, .extended = false, .upright = false};
  const FreakOptions freak = {.pattern_scale = 22,
                              .octaves = 4,
                              .normalize_orientation = true,
                              .normalize_scale = true,
                              .pairs = {},
                              .detector = FastOptions{.threshold = 20, .levels = 8}};
  ExtractOptions options = {
      .algorithm = sift,
      .max_features = 0,
      .min_features = 0,
      .selection = kUsual,
      .one_per_pixel = false,
      .max_size = 0,
      .detect_only = false,
      .opencv_conventions = false,
      .decode = DecodeOptions{.stored_pixels = false, .stretch_contrast = false},
      .preset = ""};
  Expect(options == ExtractOptions() && surf == SurfOptions() && freak == FreakOptions());
  Expect(NameOf(sift) == SiftOptions::kName && NameOf(surf) == SurfOptions::kName);
  Expect(NameOf(freak) == FreakOptions::kName && FastOptions::kName == "fast");
  Expect(BorrowedDetector(FreakOptions{.detector = surf}) == AlgorithmOptions(surf));
  Expect(BorrowedDetector(FreakOptions{.detector = sift}) && LeastFeatures(options) == 0);
  ApplyPreset(PresetNames().front(), options);
  RequireBuilt(options);
  Validate(options);
  try {
    Validate(MatchOptions{.ratio = 2, .mutual = true, .max_distance = 0});
    throw Error(kInternal, "a ratio of 2 was taken");
  } catch (const Error& error) {
    Expect(error.reason() == kInvalidOption);
  }
}

opencl::Device OpenDevice() {
  const std::vector<opencl::DeviceInfo> devices = opencl::ListDevices();
  opencl::ExplainHiddenGpu(devices);
  for (const char* choice : {"auto", "all", "0"}) Expect(!ChooseDevices(devices, choice).empty());
  const opencl::DeviceInfo info = opencl::ChooseDevices(devices, "cpu").front();
  Expect(info.index >= 0 && NameOf(info.kind) == "cpu" && info.compute_units > 0);
  Expect(!(info.name + info.vendor + info.platform + info.driver_version).empty());
  Expect(info.memory_bytes >= info.max_allocation_bytes && info.local_memory_bytes > 0);
  Expect(info.max_work_group_size > 0 && opencl::Device(info).info().name == info.name);

  const opencl::Tuning tuning = opencl::Tuning::For(info);  // Its fields are not promised.
  Expect(tuning.Defines() == opencl::Tuning::For(info, opencl::KernelShape::kCpu).Defines());
  const opencl::Device device(info,
                              opencl::DeviceSettings{.cache_folder = opencl::DefaultCacheFolder(),
                                                     .tuning = tuning,
                                                     .max_idle_host_bytes = 1 << 20});
  [[maybe_unused]] const opencl::Context& context = device.context();
  return device;
}

GreyImage Decode(const opencl::Device& device) {
  std::ifstream file("a.png", std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const image::Source source = {.data = std::as_bytes(std::span(bytes)), .raw = std::nullopt};
  const image::Limits limits = {
      .max_encoded_bytes = 1 << 20, .max_pixels = 1 << 20, .max_progressive_scans = 1};
  const image::Header header = image::Probe(source, {}, limits);
  Expect(std::ranges::count(image::FormatNames(), header.format) == 1 && header.decode_bytes > 0);
  Expect(image::Probe(source, {}, limits, 64).reduction_factor == 1);

  const HostAllocator pinned = [&](size_t size) -> HostBlock { return device.AllocateHost(size); };
  const image::Decoded decoded = image::Decode(source, {}, limits, pinned);
  Expect(decoded.image.size == header.size && decoded.image.depth == header.depth);
  Expect(decoded.exif_orientation == header.exif_orientation);
  Expect(decoded.warnings.empty() && !decoded.reduction);

  const image::Source raw = {
      std::span(decoded.image.pixels.get(), decoded.image.view().bytes()),
      image::RawLayout{.width = 4,
                       .height = static_cast<uint32_t>(header.size.pixels() / 4),
                       .stride_bytes = 0,
                       .format = kGray8}};
  Expect(image::Decode(raw, {}, limits, AllocateOnHeap, 64).image.size.width == 4);
  Expect(image::DecodeMask(raw, {}, limits, AllocateOnHeap).size.width == 4);
  return decoded.image;
}

Features Extract(const opencl::Device& device, const GreyImage& grey) {
  const ExtractOptions options = {.max_features = 20};
  const Workload workload = {.size = grey.size,
                             .depth = grey.depth,
                             .masked = false,
                             .supplied_keypoints = 0,
                             .reduction_factor = 1};
  const MemoryEstimate memory = EstimateMemory(workload, options);
  Expect(memory.device_bytes > 0 && EstimateMemory(workload, options, 1 << 30).result_bytes > 0);

  Extractor extractor(device);
  extractor = Extractor(device, Extractor::Profiling::kOff);
  extractor = Extractor(device, Extractor::Profiling::kOn);
  extractor.SelfTest(BuiltAlgorithms().front());
  const Features found = extractor.Extract({grey.view()}, options);
  Expect(found.size() == 20 && found.found_count > 20 && !found.lowered_threshold);
  Expect(found.descriptor_format ==
         DescriptorFormat{.type = DescriptorType::kUint8, .length = 128});
  Expect(found.descriptors.size() == 20 * found.descriptor_format.bytes());
  Expect(found.affine_frames.empty() && found.storage != nullptr);
  const opencl::CommandTime command = extractor.TakeProfile().at(0);
  Expect(!command.name.empty() && command.milliseconds >= 0 && command.bytes < kNoMemoryLimit);

  const Reduction none = {.full = grey.size, .factor = 1, .overhang_left = 0, .overhang_top = 0};
  const SuppliedKeypoints supplied = {
      .keypoints = found.keypoints, .octaves = found.octaves, .class_ids = found.class_ids};
  const ExtractInput input = {
      .image = GreyView{.pixels = grey.pixels.get(), .size = grey.size, .depth = grey.depth},
      .mask = grey.view(),
      .keypoints = supplied,
      .reduction = none};
  ValidateMaskSize(none.reduced(), input.full_size());
  Validate(supplied);
  Validate(input);
  Expect(!extractor.Extract(input, {}, kNoMemoryLimit).source_indices.empty());

  const std::array<ExtractInput, 2> twins = {{{grey.view()}, {grey.view()}}};
  Expect(AreAlike(twins[0], twins[1]) && extractor.MostTogether(twins[0], options) >= 1);
  Expect(std::ranges::equal(extractor.ExtractTogether(twins, options).at(1).keypoints,
                            found.keypoints));
  const size_t held_bytes = extractor.device_bytes();
  extractor.ReleaseMemory();
  Expect(extractor.device_bytes() < held_bytes);
  return found;
}

void MatchWithItself(const opencl::Device& device, const Features& features) {
  const Descriptors set = {.bytes = features.descriptors, .format = features.descriptor_format};
  Validate(set.format, set.size());
  Validate(set, DescriptorsOf(features));
  const MatchMemory memory = EstimateMemory(set, set);
  Expect(memory.device_bytes > 0 && memory.host_bytes > 0);

  Matcher matcher(device);
  matcher = Matcher(device);
  matcher.SelfTest();
  const std::vector<Match> matches = matcher.Find(set, set);
  const Matcher::Checkpoint checkpoint = [] {};
  Expect(matches.size() == set.size() && matcher.Find(set, set, {}, checkpoint) == matches);
  const size_t held_bytes = matcher.device_bytes();
  matcher.ReleaseMemory();
  Expect(matcher.device_bytes() < held_bytes);
}

}  // namespace
}  // namespace fovea

int main() try {
  fovea::Expect(!fovea::Version().empty());
  fovea::UseOptions();
  const fovea::opencl::Device device = fovea::OpenDevice();
  fovea::MatchWithItself(device, fovea::Extract(device, fovea::Decode(device)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
