#include "fovea/opencl/context.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <vector>

#include "fovea/kernels/embedded.h"

namespace fovea::opencl {
namespace {

cl::Device Find(const DeviceInfo& info) {
  const std::vector<cl::Device> devices = AllDevices();
  if (static_cast<size_t>(info.index) >= devices.size()) {
    throw Error(Reason::kDeviceFault,
                fmt::format("OpenCL device {} ({}) is gone", info.index, info.name));
  }
  return devices[info.index];
}

std::string SourceOf(std::string_view name, KernelShape shape) {
  std::string path(name);
  if (const size_t star = path.find('*'); star != std::string::npos) {
    path.replace(star, 1, shape == KernelShape::kGpu ? "gpu" : "cpu");
  }
  const std::string_view text = kernels::TextOf(path);
  if (text.empty()) throw Error(Reason::kInternal, fmt::format("there is no kernel file {}", path));
  return fmt::format("#line 1 \"{}\"\n{}", path, text);
}

// The platform's version is the only place where PoCL names its compiler's.
std::string Identity(const DeviceInfo& info, const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return fmt::format("{}\n{}\n{}\n{}\n", info.platform, platform.getInfo<CL_PLATFORM_VERSION>(),
                     info.name, info.driver_version);
}

}  // namespace

Context::Waiter::Waiter(Context& context) : waiters_(context.waiters_) {
  // Under load one lane or another is always the first to wait, and would keep a core spinning.
  constexpr int kRememberedWaits = 8;
  const int left = waiters_++ > 0 ? kRememberedWaits : context.waits_until_alone_.load();
  has_company_ = left > 0;
  if (has_company_) context.waits_until_alone_ = left - 1;
}

Context::Context(const DeviceInfo& info, const DeviceSettings& settings)
    : info_(info),
      tuning_(settings.tuning.value_or(Tuning::For(info))),
      device_(Find(info)),
      context_(device_),
      host_pool_(std::make_shared<HostPool>(context_, device_, settings.max_idle_host_bytes)),
      cache_(settings.cache_folder, Identity(info, device_)),
      verdicts_(info, tuning_, cache_, !settings.tuning || settings.test_tuning) {}

cl::Program Context::Program(const Tuning& tuning, std::initializer_list<std::string_view> files) {
  const std::string options = "-cl-std=CL1.2 " + tuning.Defines();
  std::string source;
  for (const char* file : {"common/prelude.cl", "common/simd_*.cl", "common/types.h"})
    source += SourceOf(file, tuning.shape);
  for (const std::string_view file : files) source += SourceOf(file, tuning.shape);

  std::unique_lock lock(mutex_);
  LazyProgram& lazy = programs_[options + source];
  lock.unlock();
  const std::scoped_lock building(lazy.mutex);
  if (lazy.program() == nullptr) lazy.program = Build(options, source);
  return lazy.program;
}

cl::Program Context::Build(const std::string& options, const std::string& source) {
  const std::string key = options + source;
  if (const auto binary = cache_.Load(key)) {
    try {
      cl::Program program(context_, {device_}, {*binary});
      program.build(options.c_str());
      return program;
    } catch (const cl::Error& error) {
      spdlog::warn("{} refused its cached kernels with error {}; building them again", info_.name,
                   error.err());
    }
  }

  spdlog::info("building kernels for {}", info_.name);
  cl::Program program(context_, source);
  try {
    program.build(options.c_str());
  } catch (const cl::BuildError& error) {
    if (error.err() != CL_BUILD_PROGRAM_FAILURE) throw;
    throw Error(Reason::kUnavailable, "the kernels do not compile:\n" +
                                          program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  const std::string log = program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_);
  if (log.find("warning") != std::string::npos)
    spdlog::info("the compiler for {} says: {}", info_.name, log);
  if (cache_.enabled()) cache_.Store(key, program.getInfo<CL_PROGRAM_BINARIES>().front());
  return program;
}

}  // namespace fovea::opencl
