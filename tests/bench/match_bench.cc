// Times the matcher on two files of descriptors, from ordinary host memory to matches in host
// memory. compare_matching.py makes the files, and runs this beside OpenCV.

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "fovea/match/matcher.h"

namespace fovea {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kUsage =
    "usage: fovea-match-bench DEVICES SECONDS uint8|float32|binary LENGTH QUERY TRAIN "
    "[NAME=VALUE,...]...\nEach NAME=VALUE,... is a tuning to compare: see "
    "engine/opencl/tuning.h.\n";

std::vector<char> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

opencl::Tuning ParseTuning(const opencl::DeviceInfo& device, const std::string& changes) {
  opencl::Tuning tuning = opencl::Tuning::For(device);
  std::istringstream list(changes);
  for (std::string name, value; std::getline(list, name, '=') && std::getline(list, value, ',');) {
    tuning.Set(name, std::stoi(value));
  }
  return tuning;
}

void Measure(Matcher& matcher, const Descriptors& query, const Descriptors& train,
             const MatchOptions& options, double seconds) {
  const std::vector<Match> matches = matcher.Find(query, train, options);
  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.size() < 3 || Clock::now() < deadline) {
    const auto start = Clock::now();
    if (matcher.Find(query, train, options) != matches) throw std::runtime_error("runs differ");
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  int64_t checksum = 0;
  for (const Match& match : matches) checksum += int64_t{match.query} * match.train;
  fmt::print("  ratio {:.1f} {:>10.3f} ms {:>7} matches, checksum {}\n", options.ratio,
             times[times.size() / 2], matches.size(), checksum);
}

// The pair many times over, with its sets on the device.
void MeasureResident(Matcher& matcher, const Descriptors& query, const Descriptors& train,
                     double seconds) {
  const std::vector<DescriptorPair> pairs(
      32, {std::make_shared<Descriptors>(query), std::make_shared<Descriptors>(train)});
  matcher.FindEach(pairs);
  const auto start = Clock::now();
  std::chrono::duration<double> taken{};
  double count = 0;
  for (; taken.count() < seconds; taken = Clock::now() - start)
    count += static_cast<double>(matcher.FindEach(pairs).size());
  fmt::print("  resident  {:>10.3f} ms a pair\n", 1000 * taken.count() / count);
}

void Run(const std::vector<std::string>& arguments) {
  const std::map<std::string, DescriptorType> types = {{"uint8", DescriptorType::kUint8},
                                                       {"float32", DescriptorType::kFloat32},
                                                       {"binary", DescriptorType::kBinary}};
  const DescriptorFormat format = {types.at(arguments[2]), std::stoul(arguments[3])};
  const std::vector<char> query = ReadFile(arguments[4]);
  const std::vector<char> train = ReadFile(arguments[5]);
  std::vector<std::string> tunings(arguments.begin() + 6, arguments.end());
  if (tunings.empty()) tunings.emplace_back();

  const opencl::DeviceInfo info = opencl::ChooseDevices(opencl::ListDevices(), arguments[0]).at(0);
  for (const std::string& changes : tunings) {
    Matcher matcher(opencl::Device(info, {.tuning = ParseTuning(info, changes)}));
    fmt::print("{} {}\n", info.name, changes);
    // Without the ratio test, the mutual check has the most to do.
    for (const MatchOptions& options : {MatchOptions(), MatchOptions{.ratio = 0}}) {
      Measure(matcher, {std::as_bytes(std::span(query)), format},
              {std::as_bytes(std::span(train)), format}, options, std::stod(arguments[1]));
    }
    MeasureResident(matcher, {std::as_bytes(std::span(query)), format},
                    {std::as_bytes(std::span(train)), format}, std::stod(arguments[1]));
  }
}

}  // namespace
}  // namespace fovea

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 6) {
    std::fputs(fovea::kUsage, stderr);
    return 2;
  }
  spdlog::set_level(spdlog::level::warn);
  fovea::Run(arguments);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
