#include "fovea/cli/match.h"

#include <fmt/core.h>

#include <chrono>
#include <string>
#include <system_error>
#include <vector>

#include "fovea/cli/image_with_features.h"
#include "fovea/cli/match_file.h"
#include "fovea/cli/named_files.h"
#include "fovea/cli/usage_error.h"
#include "fovea/picture/draw.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<const char*, 2> kImageFlags = {"--image-a", "--image-b"};

void CheckUsage(const MatchArguments& arguments) {
  const auto& [a, b] = arguments.files;
  if (IsFeatureFile(a) && IsFeatureFile(b) && !arguments.request.IsEmpty()) {
    throw UsageError(
        "from two feature files nothing is extracted, so the flags for that do not apply");
  }
  if (arguments.request.options.detect_only()) {
    throw UsageError("--detect-only leaves no descriptors to match");
  }
  if (arguments.focal_length_px != 0 && !arguments.options.verify) {
    throw UsageError("--focal-length needs --verify with a model");
  }
  for (size_t side = 0; side < 2; ++side) {
    if (!arguments.images[side].empty() && !IsFeatureFile(arguments.files[side])) {
      throw UsageError(fmt::format("{} is for a feature file's image, and {} is an image itself",
                                   kImageFlags[side], arguments.files[side].string()));
    }
  }
  if (!arguments.output.empty() && !IsFeatureFile(arguments.output)) {
    throw UsageError(
        fmt::format("--output takes a name that ends in .npz, not \"{}\"; --draw "
                    "writes a picture",
                    arguments.output.string()));
  }
  if (!arguments.picture.empty()) RequirePictureName("--draw", arguments.picture);
  RequireNoInput("--output", arguments.output, {a, b, arguments.request.keypoints});
}

// features/a.jpg.npz was made from an a.jpg.
fs::path FindImage(const fs::path& feature_file, const char* flag) {
  const fs::path name = feature_file.stem();
  for (const fs::path& place : {feature_file.parent_path() / name, name}) {
    if (std::error_code error; fs::is_regular_file(place, error)) return place;
  }
  throw UsageError(
      fmt::format("--draw needs the image of {}, and there is no {} beside it or in this folder; "
                  "name it with {}",
                  feature_file.string(), name.string(), flag));
}

ImageWithFeatures Open(const MatchArguments& arguments, size_t side) {
  const fs::path& file = arguments.files[side];
  const bool is_image = !IsFeatureFile(file);
  fs::path image = is_image ? file : arguments.images[side];
  // A feature file that is missing is the error to report, and not its image.
  if (image.empty() && !arguments.picture.empty() && fs::exists(file)) {
    image = FindImage(file, kImageFlags[side]);
  }
  RequireNoInput("--draw", arguments.picture, {image, arguments.request.mask});
  ImageWithFeatures item(image, is_image ? fs::path() : file);
  if (!is_image && item.result().features.descriptor_format.length == 0) {
    throw Error(
        Reason::kInvalidDescriptors,
        fmt::format("{} has no descriptors; extract it without --detect-only", file.string()));
  }
  return item;
}

std::string KindOf(const ImageWithFeatures& item) {
  const Features& features = item.result().features;
  const DescriptorType type = features.descriptor_format.type;
  if (IsHamming(type)) return features.descriptor_kind;
  return (type == DescriptorType::kFloat32 ? "float32 " : "uint8 ") + features.descriptor_kind;
}

// Matching would refuse them too, but it does not know the files' names.
void RequireOneKind(const ImageWithFeatures& a, const ImageWithFeatures& b) {
  if (KindOf(a) == KindOf(b)) return;
  throw Error(Reason::kInvalidDescriptors,
              fmt::format("the descriptors of {} are {} but those of {} are {}; extract both with "
                          "the same flags",
                          a.name().string(), KindOf(a), b.name().string(), KindOf(b)));
}

client::MatchSet SetOf(const ImageWithFeatures& item, const MatchArguments& arguments) {
  const client::Result& result = item.result();
  Camera camera = {static_cast<int>(result.header.width()),
                   static_cast<int>(result.header.height()), arguments.focal_length_px};
  const std::optional<v1::VerifyOptions>& verify = arguments.options.verify;
  if (verify && camera.focal_x == 0) {
    camera.focal_x = item.FocalLengthPx();
    if (camera.focal_x == 0 && verify->model() == v1::GEOMETRY_MODEL_ESSENTIAL) {
      throw UsageError(
          fmt::format("--verify essential needs a focal length, and {} has none; give "
                      "--focal-length, or use --verify fundamental",
                      item.name().string()));
    }
  }
  return client::MatchSetOf(result.features, camera);
}

client::MatchResult ExtractAndMatch(const MatchArguments& arguments, ImageWithFeatures& a,
                                    ImageWithFeatures& b, Console& console) {
  if (a.has_features() && b.has_features()) RequireOneKind(a, b);
  client::Request request = arguments.request.Read();
  for (const ImageWithFeatures* given : {&a, &b}) {
    if (given->has_features() && arguments.request.options.ByteSizeLong() == 0) {
      request.options = given->result().header.options();
    }
  }
  const Session session(arguments.server, console);
  for (ImageWithFeatures* each : {&a, &b}) {
    if (!each->has_features()) each->Extract(session.client(), request, console);
  }
  RequireOneKind(a, b);
  return session.client().MatchPair(SetOf(a, arguments), SetOf(b, arguments), arguments.options);
}

image::ColourImage Picture(const ImageWithFeatures& a, const ImageWithFeatures& b,
                           const client::MatchResult& result) {
  std::vector<picture::MatchedPoints> points;
  for (size_t i = 0; i < result.matches.size(); ++i) {
    if (result.geometry && result.geometry->inliers[i] == 0) continue;
    const Match& match = result.matches[i];
    points.push_back({a.result().features.keypoints[match.query],
                      b.result().features.keypoints[match.train], match.distance});
  }
  return picture::DrawMatches(a.Photo(), b.Photo(), points);
}

void PrintGeometry(const TwoViewGeometry& geometry, const v1::VerifyOptions& options) {
  const auto print = [&](std::string_view kind, std::string_view model,
                         const std::optional<Matrix3>& matrix) {
    fmt::print("The geometry is {}, with {}.", kind, Count(geometry.inlier_count(), "inlier"));
    if (matrix) {
      // A homography is easier to read with 1 in its corner.
      const double scale =
          matrix == geometry.homography && matrix->back() != 0 ? matrix->back() : 1;
      fmt::print(" The {} from A to B is:", model);
      for (size_t i = 0; i < matrix->size(); ++i) {
        fmt::print("{}{:16.7g}", i % 3 == 0 ? "\n" : "", (*matrix)[i] / scale);
      }
    }
    fmt::print("\n");
  };
  switch (geometry.kind) {
    case GeometryKind::kDegenerate:
      return fmt::print("The images are unrelated: no model that was tried has {} or more.\n",
                        Count(options.min_inliers(), "inlier"));
    case GeometryKind::kCalibrated:
      return print("calibrated", "essential matrix", geometry.essential);
    case GeometryKind::kUncalibrated:
      return print("uncalibrated", "fundamental matrix", geometry.fundamental);
    case GeometryKind::kPlanarOrPanoramic:
      return print("planar or panoramic", "homography", geometry.homography);
    case GeometryKind::kWatermark:
      return print("that of a watermark", "homography", geometry.homography);
  }
}

}  // namespace

int MatchFiles(const MatchArguments& arguments, Console& console) {
  const auto start = std::chrono::steady_clock::now();
  CheckUsage(arguments);
  ImageWithFeatures a = Open(arguments, 0);
  ImageWithFeatures b = Open(arguments, 1);
  const client::MatchResult result = ExtractAndMatch(arguments, a, b, console);
  const Seconds elapsed = std::chrono::steady_clock::now() - start;

  if (!arguments.output.empty()) {
    CreateFolderOf(arguments.output);
    WriteMatchFile(arguments.output, a.result(), b.result(), result);
  }
  if (!arguments.picture.empty()) WritePicture(arguments.picture, Picture(a, b, result));
  if (!arguments.quiet) {
    const auto describe = [](const ImageWithFeatures& each) {
      return fmt::format("{} ({})", Printable(each.name().string()),
                         Count(each.result().features.size(), "feature"));
    };
    fmt::print("Found {} between {} and {} in {:.2f} s on {}.\n",
               Count(result.matches.size(), "match"), describe(a), describe(b), elapsed.count(),
               Printable(result.header.device()));
    if (result.geometry) PrintGeometry(*result.geometry, result.header.geometry().options());
  }
  return 0;
}

}  // namespace fovea::cli
