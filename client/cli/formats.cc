#include "fovea/cli/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>
#include <system_error>
#include <vector>

#include "fovea/cli/usage_error.h"
#include "fovea/convert/options.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;
using exports::AngleUnit;
using exports::CameraMode;
using exports::kCameraModels;

struct Tool {
  std::string_view name;
  decltype(Format::make) make;
  std::string_view preset;    // Empty for our own format, which takes anything.
  bool takes_floats = false;  // Otherwise it takes only SIFT's bytes.
  std::string_view file{};    // If all the images go into one.
};

constexpr auto kTools = std::to_array<Tool>({
    {"npz", exports::MakeNpzFiles},
    {"colmap", exports::MakeColmapDatabase, "colmap", false, "database.db"},
    {"colmap-text", exports::MakeColmapText, "colmap"},
    {"hloc", exports::MakeHlocFile, "lightglue", true, "features.h5"},
    {"opensfm", exports::MakeOpenSfmFolder, "opensfm", true},
});

template <typename Value>
struct Named {
  std::string_view name;
  Value value;
};

constexpr auto kCameraModes = std::to_array<Named<CameraMode>>({
    {"auto", CameraMode::kAuto},
    {"single", CameraMode::kSingle},
    {"per-folder", CameraMode::kPerFolder},
    {"per-image", CameraMode::kPerImage},
});

constexpr auto kAngleUnits = std::to_array<Named<AngleUnit>>(
    {{"radians", AngleUnit::kRadians}, {"degrees", AngleUnit::kDegrees}});

const auto& Choose(std::string_view flag, const std::string& text, const auto& choices) {
  std::vector<std::string_view> names;
  for (const auto& choice : choices) {
    if (choice.name == text) return choice;
    names.push_back(choice.name);
  }
  throw UsageError(
      fmt::format("{} takes one of {}, not \"{:.40}\"", flag, fmt::join(names, ", "), text));
}

template <typename Number>
bool Parse(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && std::isfinite(number);
}

std::vector<double> ParseParameters(std::string text, const exports::CameraModel& model) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  std::vector<double> values;
  bool is_valid = true;
  for (std::string word; is_valid && words >> word;) {
    const bool is_length =
        values.size() < model.parameters.size() &&
        std::string_view("fgwh").find(model.parameters[values.size()]) != std::string_view::npos;
    is_valid = Parse(word, values.emplace_back()) && (!is_length || values.back() > 0);
  }
  if (is_valid && values.size() == model.parameters.size()) return values;
  throw UsageError(
      fmt::format("--camera-params takes {} numbers for {}, with commas: {}",
                  model.parameters.size(), model.name,
                  model.parameters == "wh"
                      ? "the width and the height"
                      : fmt::format("{} above 0, cx, cy and any distortion",
                                    model.parameters.starts_with("fg") ? "fx and fy" : "f")));
}

exports::CameraSettings ChooseCameras(const FormatFlags& flags) {
  exports::CameraSettings cameras;
  if (!flags.camera_mode.empty()) {
    cameras.mode = Choose("--camera-mode", flags.camera_mode, kCameraModes).value;
  }
  if (!flags.camera_model.empty()) {
    cameras.model =
        &Choose("--camera-model", flags.camera_model, kCameraModels) - kCameraModels.data();
  }
  if (!flags.camera_params.empty()) {
    cameras.parameters = ParseParameters(flags.camera_params, kCameraModels.at(cameras.model));
  }
  if (!flags.camera_id.empty() && !Parse(flags.camera_id, cameras.id.emplace())) {
    throw UsageError(
        fmt::format("--camera-id takes a whole number, not \"{:.40}\"", flags.camera_id));
  }
  return cameras;
}

void RequireFormat(const FormatFlags& flags, std::string_view format, std::string_view flag,
                   const std::string& value) {
  if (value.empty() || flags.format == format) return;
  throw UsageError(fmt::format("{} applies only to --format {}", flag, format));
}

void RefuseUnfit(const Tool& tool, const v1::ExtractOptions& options) {
  const auto refuse_if = [&](bool is_given, std::string_view flag, std::string_view why) {
    if (!is_given) return;
    throw UsageError(fmt::format("--format {} cannot take {}: {}", tool.name, flag, why));
  };
  const std::string_view holds = tool.takes_floats ? "it holds SIFT or SURF descriptors, as floats"
                                                   : "it holds SIFT descriptors, as bytes";
  const std::string_view algorithm = convert::AlgorithmName(options);
  refuse_if(
      algorithm != SiftOptions::kName && (algorithm != SurfOptions::kName || !tool.takes_floats),
      fmt::format("--algorithm {}", algorithm), holds);
  refuse_if(options.detect_only(), "--detect-only", holds);
  const v1::DescriptorType type = options.sift().descriptor_type();
  refuse_if(type == (tool.takes_floats ? v1::DESCRIPTOR_TYPE_UINT8 : v1::DESCRIPTOR_TYPE_FLOAT32),
            "that --descriptor-type", holds);
  refuse_if(options.has_stored_pixels() && !options.stored_pixels(), "--no-stored-pixels",
            "its tool ignores EXIF orientation");
  refuse_if(options.opencv_conventions(), "--opencv-conventions",
            "its keypoints would be a quarter of a pixel off");
}

// These tools are given the file itself, so their users are likely to name it.
void RequireFolder(const Tool& tool, const fs::path& output) {
  if (tool.file.empty() || output.extension() != fs::path(tool.file).extension()) return;
  if (std::error_code error; fs::is_directory(output, error)) return;
  throw UsageError(
      fmt::format("--output takes a folder, in which --format {} writes {}", tool.name, tool.file));
}

}  // namespace

Format ChooseFormat(const FormatFlags& flags, const fs::path& output, v1::ExtractOptions& options) {
  const Tool tool = Choose("--format", flags.format, kTools);
  RequireFolder(tool, output);
  RequireFormat(flags, "colmap", "--camera-mode", flags.camera_mode);
  RequireFormat(flags, "colmap", "--camera-model", flags.camera_model);
  RequireFormat(flags, "colmap", "--camera-params", flags.camera_params);
  RequireFormat(flags, "colmap", "--camera-id", flags.camera_id);
  RequireFormat(flags, "hloc", "--oris", flags.oris);
  Format format = {{.cameras = ChooseCameras(flags)}, tool.make};
  if (!flags.oris.empty()) format.settings.oris = Choose("--oris", flags.oris, kAngleUnits).value;
  if (tool.preset.empty()) return format;

  RefuseUnfit(tool, options);
  if (options.preset().empty()) options.set_preset(std::string(tool.preset));
  // Explicit fields, which override any preset.
  options.set_stored_pixels(true);
  options.set_opencv_conventions(false);
  if (!options.has_surf()) options.mutable_sift()->set_descriptor_type(v1::DESCRIPTOR_TYPE_UINT8);
  format.framing = {.turns_upright = options.sift().upright() || options.surf().upright(),
                    .masks_are_upright = tool.name == "opensfm"};
  format.settings.descriptor_length = options.has_surf() && !options.surf().extended() ? 64 : 128;
  format.settings.descriptor_kind = convert::KindOf(options);
  return format;
}

}  // namespace fovea::cli
