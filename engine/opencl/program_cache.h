#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace fovea::opencl {

// Built programs on disk. A missing, corrupt or unwritable cache only costs time. Any thread or
// process may use one folder.
class ProgramCache {
 public:
  using Binary = std::vector<unsigned char>;

  // An empty path keeps nothing.
  explicit ProgramCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  bool enabled() const { return !folder_.empty(); }

  // `key` is everything that the binary depends on: source, options, device and driver.
  std::optional<Binary> Load(std::string_view key) const;
  void Store(std::string_view key, const Binary& binary) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace fovea::opencl
