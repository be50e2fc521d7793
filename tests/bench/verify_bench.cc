// Times the verifier on generated pairs, from matches in host memory to geometry in host memory.

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "fovea/verify/verifier.h"
#include "verify_scene.h"

namespace fovea {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint32_t kPairs = 64;

double MillisecondsForAPair(Verifier& verifier, std::span<const MatchedPair> pairs, size_t batch,
                            double seconds) {
  verifier.VerifyEach(pairs.first(batch));
  const auto start = Clock::now();
  std::chrono::duration<double> taken{};
  size_t done = 0;
  for (; taken.count() < seconds; taken = Clock::now() - start)
    done += verifier.VerifyEach(pairs.subspan(done % pairs.size(), batch)).size();
  return 1000 * taken.count() / static_cast<double>(done);
}

void Measure(Verifier& verifier, testing::SceneOptions options, double seconds) {
  std::vector<testing::Scene> scenes;
  for (options.seed = 1; options.seed <= kPairs; ++options.seed)
    scenes.push_back(testing::MakeScene(options));
  fmt::print("{:>8} {:>8}", options.inliers, options.outliers);
  for (const Camera& camera : {testing::kUnknownLens, testing::kKnownLens}) {
    std::vector<MatchedPair> pairs;
    pairs.reserve(scenes.size());
    for (const testing::Scene& scene : scenes) pairs.push_back(scene.Pair(camera));
    for (const size_t batch : {1U, kPairs})
      fmt::print(" {:>12.3f}", MillisecondsForAPair(verifier, pairs, batch, seconds));
  }
  fmt::print("\n");
}

void Run(const std::string& devices, double seconds) {
  const opencl::DeviceInfo info = opencl::ChooseDevices(opencl::ListDevices(), devices).at(0);
  Verifier verifier((opencl::Device(info)));
  fmt::print(
      "{}: ms a pair\n inliers outliers    F, H: one   in a batch F, H, E: one   in a batch\n",
      info.name);
  Measure(verifier, {.inliers = 2000, .outliers = 100}, seconds);
  Measure(verifier, {.inliers = 300, .outliers = 200}, seconds);
  Measure(verifier, {.inliers = 100, .outliers = 400}, seconds);
  Measure(verifier, {.inliers = 0, .outliers = 50}, seconds);
}

}  // namespace
}  // namespace fovea

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() != 2) {
    std::fputs("usage: fovea-verify-bench DEVICES SECONDS\n", stderr);
    return 2;
  }
  spdlog::set_level(spdlog::level::warn);
  fovea::Run(arguments[0], std::stod(arguments[1]));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
