#pragma once

#include <span>
#include <string_view>

namespace fovea::kernels {

struct File {
  std::string_view path;  // Inside kernels/, such as "sift/refine.cl".
  std::string_view text;
};

// The kernels' sources, as they were when this program was built.
std::span<const File> EmbeddedFiles();

}  // namespace fovea::kernels
