// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "fovea/files/npy.h"

struct zip;

namespace fovea::files {

struct ArrayView {
  std::string name;
  ElementType type;
  Shape shape;
  std::span<const std::byte> data;
};

// Writes an AtomicFile, uncompressed and without the time of day. Throws std::system_error.
void WriteNpz(const std::filesystem::path& file, std::span<const ArrayView> arrays);

// Failures throw through RefuseFile. One thread at a time may call it.
class NpzReader {
 public:
  explicit NpzReader(const std::filesystem::path& file);

  bool Has(const std::string& name) const;
  Array Read(const std::string& name) const;

 private:
  Array ReadEntry(const std::string& entry) const;

  std::unique_ptr<zip, void (*)(zip*)> archive_;
  size_t file_bytes_ = 0;
};

}  // namespace fovea::files
