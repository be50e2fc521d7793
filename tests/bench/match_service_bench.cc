// Times all pairs of many descriptor sets through a running server, uploads included.

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "fovea/client/client.h"

namespace fovea {
namespace {

constexpr const char* kUsage =
    "usage: fovea-match-service-bench ADDRESS SETS FILE...\n"
    "Each FILE holds SIFT descriptors of 128 bytes. They are repeated to make SETS sets.\n";

void Run(const std::vector<std::string>& arguments) {
  std::vector<std::vector<char>> files;
  for (const std::string& path : std::span(arguments).subspan(2)) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path);
    files.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  std::vector<Descriptors> sets(std::stoul(arguments[1]));
  std::vector<client::SetPair> pairs;
  for (size_t i = 0; i < sets.size(); ++i) {
    sets[i] = {std::as_bytes(std::span(files[i % files.size()])), {.length = 128}};
    for (size_t before = 0; before < i; ++before) pairs.push_back({before, i});
  }

  const client::Client client(arguments[0]);
  const std::string device = client.GetCapabilities().devices(0).name();
  size_t matches = 0;
  const auto start = std::chrono::steady_clock::now();
  client.MatchMany(sets, pairs, [&](const client::MatchOutcome& outcome) {
    if (outcome.error) throw Error(*outcome.error);
    matches += outcome.result.matches.size();
  });
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  fmt::print("{} pairs and {} matches in {:.2f} s on {}: {:.0f} pairs a second\n", pairs.size(),
             matches, taken.count(), device, static_cast<double>(pairs.size()) / taken.count());
}

}  // namespace
}  // namespace fovea

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 3) {
    std::fputs(fovea::kUsage, stderr);
    return 2;
  }
  fovea::Run(arguments);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
