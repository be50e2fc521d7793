#pragma once

#include <atomic>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "fovea/opencl/cl.h"
#include "fovea/opencl/device.h"
#include "fovea/opencl/host_pool.h"
#include "fovea/opencl/memory_budget.h"
#include "fovea/opencl/program_cache.h"
#include "fovea/opencl/self_test.h"

namespace fovea::opencl {

// What the lanes of one device share. Any thread may call it.
class Context {
 public:
  // Counts a lane as waiting for the device, for as long as it lives.
  class Waiter {
   public:
    explicit Waiter(Context& context);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() { --waiters_; }

    // Whether another lane is waiting, or was during one of the last few waits.
    bool has_company() const { return has_company_; }

   private:
    std::atomic<int>& waiters_;
    bool has_company_;
  };

  Context(const DeviceInfo& info, const DeviceSettings& settings);

  const DeviceInfo& info() const { return info_; }
  const Tuning& tuning() const { return tuning_; }
  const cl::Device& device() const { return device_; }
  const cl::Context& handle() const { return context_; }
  HostPool& host_pool() { return *host_pool_; }
  MemoryBudget& budget() { return budget_; }
  Verdicts& verdicts() { return verdicts_; }

  // The program made of the common prelude and these files of kernels/, in order, built at its
  // first use. A * in a name stands for the kernel shape, "gpu" or "cpu". Throws
  // Error(kUnavailable) if it does not compile.
  cl::Program Program(const Tuning& tuning, std::initializer_list<std::string_view> files);

 private:
  // A build takes seconds, and holds up only the lanes that want its program.
  struct LazyProgram {
    std::mutex mutex;
    cl::Program program;
  };

  cl::Program Build(const std::string& options, const std::string& source);

  DeviceInfo info_;
  Tuning tuning_;
  cl::Device device_;
  cl::Context context_;
  std::shared_ptr<HostPool> host_pool_;
  MemoryBudget budget_;
  ProgramCache cache_;
  Verdicts verdicts_;
  std::atomic<int> waiters_ = 0;
  std::atomic<int> waits_until_alone_ = 0;

  std::mutex mutex_;
  std::map<std::string, LazyProgram> programs_;  // By options and source.
};

}  // namespace fovea::opencl
