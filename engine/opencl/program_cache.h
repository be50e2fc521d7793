#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fovea::opencl {

// A device's built programs and their verdicts on disk. A missing, corrupt or unwritable cache only
// costs time. Any thread or process may use one folder.
class ProgramCache {
 public:
  using Binary = std::vector<unsigned char>;

  // An empty path keeps nothing. `device` tells this device and its driver from all others.
  ProgramCache(std::filesystem::path folder, std::string device)
      : folder_(std::move(folder)), device_(std::move(device)) {}

  bool enabled() const { return !folder_.empty(); }

  // `key` is everything else that the binary depends on, such as its source and options.
  std::optional<Binary> Load(std::string_view key) const;
  void Store(std::string_view key, const Binary& binary) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;

  std::filesystem::path folder_;
  std::string device_;
};

}  // namespace fovea::opencl
