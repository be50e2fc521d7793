// A fuzzer's input as a file, for readers that take a path.
#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>

namespace fovea::fuzz {

inline constexpr std::string_view kSeparator = "<entry>";

inline void Require(bool condition) {
  if (!condition) std::abort();
}

inline std::string Zip(std::string_view entries) {
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  zip_source_keep(memory);
  while (!entries.empty()) {
    std::string_view entry = entries.substr(0, entries.find(kSeparator));
    entries.remove_prefix(std::min(entries.size(), entry.size() + kSeparator.size()));
    const std::string name(entry.substr(0, std::min<size_t>(entry.find('\n'), 100)));
    entry.remove_prefix(std::min(entry.size(), name.size() + 1));
    zip_source_t* contents = zip_source_buffer(archive, entry.data(), entry.size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), contents, 0);
    if (index < 0) {
      zip_source_free(contents);
    } else {
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    }
  }
  Require(zip_close(archive) == 0);

  std::string bytes;
  if (zip_stat_t stat; zip_source_stat(memory, &stat) == 0 && zip_source_open(memory) == 0) {
    bytes.resize(stat.size);
    zip_source_read(memory, bytes.data(), bytes.size());
    zip_source_close(memory);
  }
  zip_source_free(memory);
  return bytes;
}

inline std::string AsFile(std::string_view bytes) {
  static const int fd = memfd_create("input", 0);
  Require(ftruncate(fd, 0) == 0);
  Require(bytes.empty() || pwrite(fd, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(fd);
}

// Zip's checksums would stop nearly every mutation, so an input that does not start with "PK" is a
// list of entries, which is zipped first: a name, a newline and the contents, between separators.
inline std::string AsArchive(std::string_view input) {
  return input.starts_with("PK") ? AsFile(input) : AsFile(Zip(input));
}

}  // namespace fovea::fuzz
