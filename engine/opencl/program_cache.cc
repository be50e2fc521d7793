#include "fovea/opencl/program_cache.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <fstream>
#include <functional>
#include <random>
#include <sstream>
#include <string>

namespace fovea::opencl {
namespace {

std::string Digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

// A file starts with this, because drivers may crash on a damaged binary.
std::string Checksum(std::string_view key, std::string_view binary) {
  return Digest(Digest(key) + Digest(binary));
}

}  // namespace

std::filesystem::path ProgramCache::PathOf(std::string_view key) const {
  return folder_ / (Digest(device_ + Digest(key)) + ".bin");
}

std::optional<ProgramCache::Binary> ProgramCache::Load(std::string_view key) const {
  if (!enabled()) return std::nullopt;
  std::ifstream file(PathOf(key), std::ios::binary);
  if (!file) return std::nullopt;
  std::string checksum;
  std::getline(file, checksum);
  std::ostringstream rest;
  rest << file.rdbuf();
  const std::string_view binary = rest.view();
  if (checksum != Checksum(key, binary)) {
    spdlog::warn("the cached kernels in {} are corrupt; building them again", PathOf(key).string());
    return std::nullopt;
  }
  return Binary(binary.begin(), binary.end());
}

void ProgramCache::Store(std::string_view key, const Binary& binary) const {
  if (!enabled()) return;
  const std::string bytes(binary.begin(), binary.end());
  const std::filesystem::path path = PathOf(key);
  const std::filesystem::path draft =
      fmt::format("{}.{:08x}", path.string(), std::random_device()());

  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  std::ofstream file(draft, std::ios::binary);
  file << Checksum(key, bytes) << '\n' << bytes;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (!file || error) {
    spdlog::warn("cannot cache kernels in {}; the next start will build them again",
                 folder_.string());
    std::filesystem::remove(draft, error);
  }
}

}  // namespace fovea::opencl
