#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "fovea/core/matches.h"
#include "fovea/opencl/lane.h"

namespace fovea {

using SharedSet = std::shared_ptr<const Descriptors>;

// Where descriptor sets lie in one buffer of a lane, so that each is uploaded once for many pairs.
// They are added one after another. When it is full it starts again, and larger if sets that are
// still alive took much of it.
class SetCache {
 public:
  explicit SetCache(opencl::Lane& lane) : lane_(lane) {}

  bool Holds(const SharedSet& set) const;

  // Gives each set a place of `bytes_of` it, and returns those that must be put there. The buffer
  // grows beyond `most_bytes` only as far as these sets need.
  std::vector<SharedSet> Place(std::span<const SharedSet> sets,
                               const std::function<size_t(const Descriptors&)>& bytes_of,
                               size_t most_bytes);

  uint64_t offset_bytes(const SharedSet& set) const { return places_.at(set.get()).offset_bytes; }
  const opencl::Buffer& buffer() const { return buffer_; }

 private:
  struct Entry {
    std::weak_ptr<const Descriptors> set;  // Once that has ended, another may have its address.
    size_t offset_bytes = 0;
    size_t bytes = 0;
  };

  void StartAgain(size_t needed_bytes, size_t most_bytes);

  opencl::Lane& lane_;
  opencl::Buffer buffer_{lane_};
  std::map<const Descriptors*, Entry> places_;
  size_t capacity_bytes_ = 0;
  size_t used_bytes_ = 0;
};

}  // namespace fovea
