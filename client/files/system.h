#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "fovea/core/error.h"

namespace fovea::files {

class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.Release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  int get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// errno in words.
std::string LastSystemError();

// Sixteen random hexadecimal digits.
std::string RandomName();

// All of a file or pipe. Throws Error(`reason`) if it cannot be read, and Error(kLimitExceeded) if
// it is longer than `max_bytes`.
std::string ReadFile(const std::filesystem::path& file, uint64_t max_bytes, Reason reason);

}  // namespace fovea::files
