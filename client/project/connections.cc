#include "fovea/project/connections.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace fovea::project {

Connections::Connections(size_t images) : parents_(images) {
  std::iota(parents_.begin(), parents_.end(), 0);
}

void Connections::Join(size_t a, size_t b) {
  const auto [first, last] = std::minmax({RootOf(a), RootOf(b)});
  parents_[last] = first;
}

std::vector<std::vector<size_t>> Connections::Groups() {
  std::vector<std::vector<size_t>> groups(parents_.size());
  for (size_t image = 0; image < parents_.size(); ++image) groups[RootOf(image)].push_back(image);
  std::erase(groups, std::vector<size_t>());
  std::ranges::stable_sort(groups, std::greater(), std::ranges::size);
  return groups;
}

size_t Connections::RootOf(size_t image) {
  while (parents_[image] != image) image = parents_[image] = parents_[parents_[image]];
  return image;
}

}  // namespace fovea::project
