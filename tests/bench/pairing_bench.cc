// Times pairing by appearance over a folder of feature files, the reading of them included.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "fovea/client/feature_file.h"
#include "fovea/pairing/pairing.h"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fovea-pairing-bench FEATURES");
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(argv[1])) {
    if (entry.path().extension() == ".npz") files.push_back(entry.path());
  }
  std::ranges::sort(files);

  const auto start = std::chrono::steady_clock::now();
  const fovea::pairing::SimilarPairs similar =
      fovea::pairing::Similar(files.size(), [&](size_t image, const auto& use) {
        use(fovea::DescriptorsOf(fovea::client::ReadFeatureFile(files[image]).features));
      });
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (!similar.failures.empty()) throw std::runtime_error(similar.failures[0].message);

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} images, {} pairs, {:.1f} s, {} MiB at the peak\n", files.size(),
             similar.pairs.size(), elapsed.count(), usage.ru_maxrss / 1024);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
