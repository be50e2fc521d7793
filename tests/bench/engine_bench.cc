// Times the engine on a folder of images: from grey pixels in pinned host memory to features in
// pinned host memory, one image at a time, and then each kernel's share of that. With --jpeg it
// starts from a JPEG file's bytes, which the host stages and the device decodes.

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/extract/extractor.h"
#include "fovea/image/decode.h"

namespace fovea {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

struct Settings {
  fs::path folder;
  std::string devices = "auto";
  std::string algorithm = "sift";
  std::string preset;
  std::optional<uint32_t> max_features;
  bool dsp = false;
  bool affine = false;
  size_t device_limit_bytes = kNoMemoryLimit;
  double seconds = 1;
  bool brief = false;
  bool launches = false;
  bool supply_corners = false;
  bool jpeg = false;
  std::vector<std::string> tunings;
};

struct Picture {
  std::string name;
  GreyImage grey;
  std::vector<char> file;
};

std::vector<Picture> LoadFolder(const fs::path& folder, const opencl::Device& device) {
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::ranges::sort(paths);
  std::vector<Picture> pictures;
  for (const fs::path& path : paths) {
    if (!fs::is_regular_file(path)) continue;
    std::ifstream file(path, std::ios::binary);
    const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
    try {
      const auto pinned = [&](size_t size) { return device.AllocateHost(size); };
      pictures.push_back({path.filename(),
                          image::Decode({std::as_bytes(std::span(bytes))}, {}, {}, pinned).image,
                          bytes});
    } catch (const Error& error) {
      fmt::print(stderr, "passing over {}: {}\n", path.string(), error.what());
    }
  }
  std::ranges::stable_sort(pictures, {},
                           [](const Picture& picture) { return picture.grey.size.pixels(); });
  return pictures;
}

// "name=value,name=value" on top of the device's own tuning.
opencl::Tuning ParseTuning(const opencl::DeviceInfo& device, const std::string& changes) {
  opencl::Tuning tuning = opencl::Tuning::For(device);
  for (const std::string& change : CLI::detail::split(changes, ',')) {
    if (change.empty()) continue;
    const size_t equals = change.find('=');
    tuning.Set(change.substr(0, equals), std::stoi(change.substr(equals + 1)));
  }
  return tuning;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double MedianMilliseconds(const std::function<void()>& work, const Settings& settings) {
  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::duration<double>(settings.seconds);
  while (times.size() < 3 || Clock::now() < deadline) {
    const auto start = Clock::now();
    work();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return Median(times);
}

// Each command's median over a few runs, which all queue the same commands.
std::vector<opencl::CommandTime> Profile(const opencl::Device& device, const ExtractInput& input,
                                         const ExtractOptions& options, const Settings& settings) {
  Extractor extractor(device, Extractor::Profiling::kOn);
  extractor.Extract(input, options, settings.device_limit_bytes);
  extractor.TakeProfile();
  std::vector<std::vector<opencl::CommandTime>> runs(5);
  for (auto& run : runs) {
    extractor.Extract(input, options, settings.device_limit_bytes);
    run = extractor.TakeProfile();
  }
  std::vector<opencl::CommandTime> commands = runs.front();
  for (size_t i = 0; i < commands.size(); ++i) {
    std::vector<double> times;
    times.reserve(runs.size());
    for (const auto& run : runs) times.push_back(run[i].milliseconds);
    commands[i].milliseconds = Median(times);
  }
  return commands;
}

void PrintProfile(const std::vector<opencl::CommandTime>& commands, const Settings& settings) {
  struct Row {
    opencl::CommandTime sum;
    int count = 0;
  };
  std::vector<Row> rows;
  double total = 0;
  for (const opencl::CommandTime& command : commands) {
    auto row = std::ranges::find(rows, command.name, [](const Row& each) { return each.sum.name; });
    if (row == rows.end() || settings.launches)
      row = rows.insert(rows.end(), Row{.sum = {command.name}});
    row->sum.milliseconds += command.milliseconds;
    row->sum.bytes += command.bytes;
    ++row->count;
    total += command.milliseconds;
  }
  for (const auto& [sum, count] : rows) {
    if (settings.brief) {
      fmt::print(" {} {:.0f}", sum.name, sum.milliseconds * 1e3);
      continue;
    }
    const double rate = static_cast<double>(sum.bytes) / sum.milliseconds / 1e6;
    fmt::print("\n    {:<20} {:>3}x {:>10.3f} ms {:>5.1f}%{}", sum.name, count, sum.milliseconds,
               100 * sum.milliseconds / total,
               sum.bytes == 0 ? "" : fmt::format(" {:>7.0f} GB/s", rate));
  }
  fmt::print("\n");
}

void Measure(const opencl::Device& device, const Picture& picture, const ExtractOptions& options,
             const Settings& settings) {
  Extractor extractor(device);
  ExtractInput input = {.image = picture.grey.view()};
  image::Staged staged;
  const auto stage = [&] {
    const auto pinned = [&](size_t size) { return device.AllocateHost(size); };
    auto result = image::Stage({std::as_bytes(std::span(picture.file))}, {}, {}, pinned);
    if (const auto* decline = std::get_if<JpegDecline>(&result)) {
      throw Error(Reason::kUnsupportedFormat,
                  fmt::format("{} cannot be staged ({})", picture.name, NameOf(*decline)));
    }
    staged = std::get<image::Staged>(std::move(result));
  };
  double staging_milliseconds = 0;
  if (settings.jpeg) {
    staging_milliseconds = MedianMilliseconds(stage, settings);
    input = staged.input();
  }
  Features corners;
  if (settings.supply_corners) {
    corners = extractor.Extract(
        input, {.algorithm = FreakOptions{.pattern_scale = 1, .detector = FastOptions{.levels = 1}},
                .detect_only = true});
    input.keypoints = {corners.keypoints};
  }
  const size_t count = extractor.Extract(input, options, settings.device_limit_bytes).size();
  const double milliseconds =
      staging_milliseconds +
      MedianMilliseconds([&] { extractor.Extract(input, options, settings.device_limit_bytes); },
                         settings);
  const size_t device_bytes = extractor.device_bytes();
  extractor.ReleaseMemory();
  fmt::print("{:<24} {:>5}x{:<5} {:>8} features {:>10.3f} ms {:>6} MiB", picture.name,
             picture.grey.size.width, picture.grey.size.height, count, milliseconds,
             device_bytes >> 20);
  if (settings.supply_corners) fmt::print(" from {} corners", corners.size());
  std::vector<opencl::CommandTime> commands = Profile(device, input, options, settings);
  if (settings.jpeg)
    commands.insert(commands.begin(), {"stage_on_host", staging_milliseconds, picture.file.size()});
  PrintProfile(commands, settings);
}

void Run(const Settings& settings) {
  std::optional<ExtractOptions> options;
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    if (NameOf(algorithm) == settings.algorithm) options = {algorithm};
  }
  if (!options) throw Error(Reason::kInvalidOption, "this build has no " + settings.algorithm);
  ApplyPreset(settings.preset, *options);
  options->max_features = settings.max_features.value_or(options->max_features);
  if (auto* sift = std::get_if<SiftOptions>(&options->algorithm)) {
    sift->dsp |= settings.dsp;
    sift->affine |= settings.affine;
  }

  const opencl::DeviceInfo info =
      opencl::ChooseDevices(opencl::ListDevices(), settings.devices).front();
  for (const std::string& changes :
       settings.tunings.empty() ? std::vector<std::string>(1) : settings.tunings) {
    const opencl::Device device(
        info, {.tuning = ParseTuning(info, changes), .max_idle_host_bytes = size_t{4} << 30});
    fmt::print("{} on {} ({} compute units) {}\n", settings.algorithm, info.name,
               info.compute_units, changes);
    for (const Picture& picture : LoadFolder(settings.folder, device))
      Measure(device, picture, *options, settings);
  }
}

}  // namespace
}  // namespace fovea

int main(int argc, char** argv) try {
  fovea::Settings settings;
  CLI::App app(
      "Times fovea's engine on each image in a folder, from host pixels to host features.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", settings.folder, "Images")->required()->check(CLI::ExistingDirectory);
  app.add_option("--devices", settings.devices, "As for fovea-server; the first is used");
  app.add_option("--algorithm", settings.algorithm, "sift, surf, freak or orb");
  app.add_option("--preset", settings.preset, "As for fovea extract");
  app.add_flag("--dsp", settings.dsp, "SIFT with domain-size pooling");
  app.add_flag("--affine", settings.affine, "SIFT with affine shape");
  app.add_option("--max-features", settings.max_features, "0 keeps all");
  app.add_option("--device-memory", settings.device_limit_bytes, "A limit, such as 4GiB")
      ->transform(CLI::AsSizeValue(false))
      ->default_str("");
  app.add_option("--seconds", settings.seconds, "How long to repeat each image for its median");
  app.add_flag("--supply-corners", settings.supply_corners,
               "Describe FAST corners found beforehand");
  app.add_flag("--jpeg", settings.jpeg, "Start from JPEG files, which the device decodes");
  app.add_flag("--brief", settings.brief, "A line an image, with kernel times in microseconds");
  app.add_flag("--launches", settings.launches, "Show each launch, not each kernel's sum");
  app.add_option("--tune", settings.tunings,
                 "NAME=VALUE,... from engine/opencl/tuning.h; repeat to compare")
      ->allow_extra_args(false);
  CLI11_PARSE(app, argc, argv);
  spdlog::set_level(spdlog::level::warn);
  fovea::Run(settings);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
