#pragma once

#include <span>
#include <string_view>

namespace fovea::kernels {

struct File {
  std::string_view path;  // Inside kernels/, such as "sift/refine.cl".
  std::string_view text;
};

// The kernels' sources and known answers, as they were when this program was built.
std::span<const File> EmbeddedFiles();

// Empty if there is no such file.
inline std::string_view TextOf(std::string_view path) {
  for (const File& file : EmbeddedFiles()) {
    if (file.path == path) return file.text;
  }
  return {};
}

}  // namespace fovea::kernels
