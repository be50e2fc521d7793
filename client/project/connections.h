#pragma once

#include <cstddef>
#include <vector>

namespace fovea::project {

// Which images are joined by chains of pairs.
class Connections {
 public:
  explicit Connections(size_t images);

  void Join(size_t a, size_t b);

  // The largest group first, and each in ascending order. An image without a pair is a group.
  std::vector<std::vector<size_t>> Groups();

 private:
  size_t RootOf(size_t image);

  std::vector<size_t> parents_;
};

}  // namespace fovea::project
