#include "fovea/project/collection.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // GCC cannot force this inlining at -Og.
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <stdexcept>
#include <thread>

#include "fovea/export/stored_kind.h"

namespace fovea::project {
namespace {

constexpr unsigned kMostReaders = 8;
constexpr auto kProgressInterval = std::chrono::milliseconds(100);

// The server would refuse these too, but once for every pair.
void RequireFiniteDescriptors(const ImageFeatures& features) {
  if (features.format.type != DescriptorType::kFloat32) return;
  const std::span values(reinterpret_cast<const float*>(features.descriptors.data()),
                         features.descriptors.size() / sizeof(float));
  const auto bad = std::ranges::find_if_not(values, [](float x) { return std::isfinite(x); });
  if (bad == values.end()) return;
  throw std::runtime_error(fmt::format("descriptor {} holds {}; descriptors must be finite",
                                       (bad - values.begin()) / features.format.length, *bad));
}

void RequireVerifiable(const Lens& lens, const v1::VerifyOptions& options) {
  if (lens.projection == Lens::Projection::kUnknown) {
    throw std::runtime_error(fmt::format(
        "its camera's model, {}, is unknown to this release; leave verification to the tool",
        lens.model));
  }
  if (options.model() == v1::GEOMETRY_MODEL_ESSENTIAL && !lens.focal_is_known) {
    throw std::runtime_error("its focal length is not known, which --verify essential needs");
  }
}

}  // namespace

Collection::Collection(const Project& project, const Rules& rules,
                       const std::function<void(size_t)>& on_progress)
    : project_(project), images_(project.names().size()) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> readers(
      std::clamp(std::thread::hardware_concurrency(), 1U, kMostReaders));
  for (std::future<void>& reader : readers) {
    reader = std::async(std::launch::async, [&] {
      for (size_t image = 0; (image = next++) < size();) images_[image] = Inspect(image, rules);
    });
  }
  for (std::future<void>& reader : readers) {
    while (reader.wait_for(kProgressInterval) == std::future_status::timeout) {
      on_progress(std::min<size_t>(next, size()));
    }
    reader.get();
  }
}

ImageFeatures Collection::Load(size_t image) const {
  ImageFeatures features = project_.Load(image);
  if (FingerprintOf(image, features) != images_[image].fingerprint) {
    throw std::runtime_error(
        fmt::format("the features of {} have changed during the run", project_.names()[image]));
  }
  Undistort(features.lens, features.keypoints);
  return features;
}

Collection::Image Collection::Inspect(size_t image, const Rules& rules) const {
  try {
    const ImageFeatures features = project_.Load(image);
    const Descriptors descriptors = {features.descriptors, features.format};
    const size_t rows = descriptors.size();
    if (rows > 0) Validate(features.format, rows);
    Validate(View{features.keypoints, CameraOf(features)}, rows);
    RequireFiniteDescriptors(features);
    const Lens& lens = features.lens;
    if (rules.verify) RequireVerifiable(lens, *rules.verify);
    return {.fingerprint = FingerprintOf(image, features),
            .feature_count = rows,
            .kind = features.kind.empty() ? exports::GuessKind(descriptors).name : features.kind,
            .kind_is_guess = features.kind.empty(),
            .format = features.format,
            .lens_is_wide = lens.is_wide(),
            .focal_is_known = lens.focal_is_known};
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }
}

// Projects keep these, so they never change. With the name in it, two images cannot swap features.
uint64_t Collection::FingerprintOf(size_t image, const ImageFeatures& features) const {
  uint64_t hash = 0;
  for (const std::span<const std::byte> part :
       {as_bytes(std::span(project_.names()[image])), as_bytes(std::span(features.keypoints)),
        std::span(features.descriptors)}) {
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  }
  return hash;
}

Camera CameraOf(const ImageFeatures& features) {
  const Lens& lens = features.lens;
  // The size serves to find watermarks near the border, which a wide lens's keypoints have left.
  const auto [width, height] = lens.is_wide() ? Size() : features.size;
  if (!lens.focal_is_known) return {width, height};
  return {width, height, lens.focal_x, lens.focal_y, lens.principal_x, lens.principal_y};
}

// One odd image must not split a project that its tool would match, so two guesses agree.
bool AreOfOneKind(const Collection::Image& a, const Collection::Image& b) {
  if (a.format != b.format) return false;
  if (a.kind == b.kind || (a.kind_is_guess && b.kind_is_guess)) return true;
  return !exports::StoredKind{a.kind, a.kind_is_guess}.Contradicts({b.kind, b.kind_is_guess});
}

std::string DescribeKind(const Collection::Image& image) {
  const DescriptorType type = image.format.type;
  return fmt::format("{}{}{} {}", image.kind, image.kind.empty() ? "" : ", ",
                     image.format.length * (IsHamming(type) ? 8 : 1),
                     IsHamming(type)                  ? "bits"
                     : type == DescriptorType::kUint8 ? "bytes"
                                                      : "floats");
}

}  // namespace fovea::project
