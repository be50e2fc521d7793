#pragma once

#include <cstdio>
#include <filesystem>
#include <vector>

namespace fovea::files {

// A file that gets its name only when it is whole. Until then it has none (O_TMPFILE), so not even
// a killed process leaves anything behind. A file system that cannot do that gets a hidden name.
// Failures throw std::system_error.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  std::FILE* stream() const { return stream_; }

  // Gives the file its name, in place of any file that had it.
  void Commit();

  [[noreturn]] void Fail(int error_number) const;

 private:
  std::filesystem::path HiddenName() const;

  std::filesystem::path target_;
  std::filesystem::path hidden_;  // Empty while the file has no hidden name.
  std::vector<char> buffer_;
  std::FILE* stream_ = nullptr;
};

}  // namespace fovea::files
