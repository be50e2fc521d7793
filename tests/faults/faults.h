#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fovea/opencl/discovery.h"

namespace fovea::testing {

// Two PoCL devices behind the layer in layer.cc, which names the faults. The first of these must be
// made before the process uses OpenCL, and each turns every fault off when it ends.
class Faults {
 public:
  Faults();
  Faults(const Faults&) = delete;
  Faults& operator=(const Faults&) = delete;
  ~Faults();

  const std::vector<opencl::DeviceInfo>& devices() const { return devices_; }

  // These take a file's name, such as "lose.0.once".
  void Set(const std::string& fault) const;
  void Clear(const std::string& fault) const;
  bool Has(const std::string& fault) const;

 private:
  std::string folder_;
  std::vector<opencl::DeviceInfo> devices_;
};

// Polls for as long as a busy machine may need to build kernels, and then throws.
void WaitUntil(const std::function<bool()>& condition);

}  // namespace fovea::testing
