#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <typeindex>
#include <utility>

#include "fovea/opencl/device.h"

namespace fovea::pool {

// What one lane of a device keeps from task to task. One thread at a time may call it.
class Workspace {
 public:
  explicit Workspace(opencl::Device device) : device_(std::move(device)) {}

  const opencl::Device& device() const { return device_; }

  // The lane's own Extractor, Matcher or the like, made at its first use.
  template <typename Tool>
  Tool& Get() {
    std::unique_ptr<Kept>& kept = tools_[typeid(Tool)];
    if (!kept) kept = std::make_unique<KeptTool<Tool>>(device_);
    return static_cast<KeptTool<Tool>&>(*kept).tool;
  }

  size_t device_bytes() const {
    size_t bytes = 0;
    for (const auto& [type, kept] : tools_) bytes += kept ? kept->device_bytes() : 0;
    return bytes;
  }

  void ReleaseMemory() {
    for (const auto& [type, kept] : tools_) {
      if (kept) kept->ReleaseMemory();
    }
  }

  // For the task in hand.
  size_t limit_bytes = 0;  // The device memory to plan with.
  size_t share_bytes = 0;  // If the lane holds more than this afterwards, it loses all of it.
  std::function<void()> checkpoint;  // To call between short steps. It throws if work is to stop.

 private:
  struct Kept {
    virtual ~Kept() = default;
    virtual size_t device_bytes() const = 0;
    virtual void ReleaseMemory() = 0;
  };

  template <typename Tool>
  struct KeptTool final : Kept {
    explicit KeptTool(const opencl::Device& device) : tool(device) {}
    size_t device_bytes() const override { return tool.device_bytes(); }
    void ReleaseMemory() override { tool.ReleaseMemory(); }

    Tool tool;
  };

  opencl::Device device_;
  std::map<std::type_index, std::unique_ptr<Kept>> tools_;
};

}  // namespace fovea::pool
