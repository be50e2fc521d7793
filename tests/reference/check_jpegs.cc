// Usage: check_jpegs FOLDER [COPIES]
//
// Decodes every JPEG under a folder on the device, at every scale, and also that many damaged
// copies of each. Counts the outcomes, and fails if one differs from libjpeg-turbo's.

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "jpeg_comparison.h"

int main(int argc, char** argv) try {
  namespace opencl = fovea::opencl;
  namespace reference = fovea::reference;
  if (argc < 2 || argc > 3) throw std::invalid_argument("usage: check_jpegs FOLDER [COPIES]");
  const uint32_t copies = argc == 3 ? std::stoul(argv[2]) : 0;
  const opencl::Device device(opencl::ChooseDevices(opencl::ListDevices(), "auto").front());
  opencl::Lane lane(device, false);

  constexpr size_t kScales = 4;
  std::map<std::string, int> counts;
  bool wrong = false;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(argv[1])) {
    if (!entry.is_regular_file()) continue;
    std::ifstream stream(entry.path(), std::ios::binary);
    const std::string file(std::istreambuf_iterator<char>(stream), {});
    if (!file.starts_with("\xFF\xD8")) continue;
    std::vector<reference::JpegCase> cases;
    cases.reserve(kScales + copies);
    for (uint32_t i = 0; i < kScales + copies; ++i)
      cases.push_back({i < kScales ? file : reference::Damaged(file, i), 1 << (i % kScales)});
    const std::vector<std::string> outcomes = CompareJpegs(lane, cases);
    for (size_t i = 0; i < outcomes.size(); ++i) {
      ++counts[(i < kScales ? "as it is: " : "damaged:  ") + outcomes[i]];
      if (!outcomes[i].starts_with("WRONG")) continue;
      fmt::print("{}, case {}: {}\n", entry.path().string(), i, outcomes[i]);
      wrong = true;
    }
  }
  fmt::print("{}\n", device.info().name);
  for (const auto& [outcome, count] : counts) fmt::print("{:>8} {}\n", count, outcome);
  return wrong || counts.empty() ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
