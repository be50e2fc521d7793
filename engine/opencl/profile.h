#pragma once

#include <cstddef>
#include <string>

namespace fovea::opencl {

// One kernel launch or transfer, timed by the device.
struct CommandTime {
  std::string name;
  double milliseconds = 0;
  size_t bytes = 0;  // The least memory traffic that it needs, or 0 where that says little.
};

}  // namespace fovea::opencl
