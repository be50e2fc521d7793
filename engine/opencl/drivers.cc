#include "fovea/opencl/drivers.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include "fovea/opencl/cl.h"

namespace fovea::opencl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNvidiaLibrary = "libnvidia-opencl.so.1";

struct GpuMaker {
  std::string_view pci_id;
  std::string_view name;
  std::string_view mesa_driver;
  std::string_view own_driver;
};

constexpr auto kGpuMakers = std::to_array<GpuMaker>({
    {"0x1002", "AMD", "radeonsi", "ROCm's OpenCL runtime"},
    {"0x8086", "Intel", "iris", "intel-opencl-icd"},
});

// A driver is never unloaded.
void* Load(const char* library, int flags = 0) {
  return dlopen(library, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE | flags);
}

// Asks a driver as the loader would (cl_khr_icd). Every later call finds the driver through the
// object that it is given, so the loader need not know of it.
std::vector<cl::Platform> PlatformsOf(void* driver) {
  using Lookup = void* (*)(const char*);
  using List = cl_int (*)(cl_uint, cl_platform_id*, cl_uint*);
  if (driver == nullptr) return {};
  const auto lookup = reinterpret_cast<Lookup>(dlsym(driver, "clGetExtensionFunctionAddress"));
  const auto list = reinterpret_cast<List>(lookup ? lookup("clIcdGetPlatformIDsKHR") : nullptr);
  cl_uint count = 0;
  if (list == nullptr || list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<cl_platform_id> ids(count);
  if (list(count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return {ids.begin(), ids.end()};
}

std::vector<cl::Platform> RegisteredPlatforms() {
  std::vector<cl::Platform> platforms;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error& error) {
    if (error.err() != CL_PLATFORM_NOT_FOUND_KHR) throw;
  }
  return platforms;
}

void AddDevices(const std::vector<cl::Platform>& platforms, std::vector<cl::Device>& all) {
  for (const cl::Platform& platform : platforms) {
    try {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) {
        if (std::ranges::find(all, device) == all.end()) all.push_back(device);
      }
    } catch (const cl::Error& error) {
      // One broken driver must not hide the others' devices.
      if (error.err() != CL_DEVICE_NOT_FOUND) {
        spdlog::warn("{}", Translate(error, platform.getInfo<CL_PLATFORM_NAME>()).what());
      }
    }
  }
}

std::optional<std::string> ExplainNvidia(const Machine& machine) {
  if (machine.has_nvidia_driver) {
    return "NVIDIA's OpenCL driver is installed but shows no GPU; check that nvidia-smi lists one, "
           "that the nvidia-uvm module is loaded, and that CUDA_VISIBLE_DEVICES does not hide it";
  }
  if (access((machine.root / "dev/nvidiactl").c_str(), F_OK) != 0) return std::nullopt;
  return fmt::format(
      "this machine has an NVIDIA GPU, but {} cannot be loaded; install nvidia-opencl-icd, or in a "
      "container set NVIDIA_DRIVER_CAPABILITIES=compute,utility, or add the library's folder to "
      "LD_LIBRARY_PATH (on GKE, /usr/local/nvidia/lib64)",
      kNvidiaLibrary);
}

std::optional<std::string> ExplainRenderNode(const fs::path& node, const Machine& machine) {
  std::string pci_id;
  std::ifstream(machine.root / "sys/class/drm" / node.filename() / "device/vendor") >> pci_id;
  const auto maker = std::ranges::find(kGpuMakers, pci_id, &GpuMaker::pci_id);
  if (maker == kGpuMakers.end()) return std::nullopt;
  const std::string cure =
      access(node.c_str(), R_OK | W_OK) != 0 ? fmt::format("join the group of {}", node.string())
      : machine.has_rusticl
          ? fmt::format("set RUSTICL_ENABLE={}, or install {}", maker->mesa_driver,
                        maker->own_driver)
          : fmt::format("install {}, or install mesa-opencl-icd and set RUSTICL_ENABLE={}",
                        maker->own_driver, maker->mesa_driver);
  return fmt::format("this machine has an {} GPU that OpenCL does not show; {}", maker->name, cure);
}

}  // namespace

std::vector<cl::Device> AllDevices() {
  // Drivers initialise themselves in these calls, and not all of them do it safely.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);

  std::vector<cl::Device> all;
  AddDevices(RegisteredPlatforms(), all);
  // Containers and notebooks get NVIDIA's library without the file that registers it.
  AddDevices(PlatformsOf(Load(kNvidiaLibrary)), all);
  const char* const fallback = std::getenv("FOVEA_FALLBACK_DRIVER");
  if (all.empty() && fallback != nullptr && *fallback != '\0') {
    void* const driver = Load(fallback);
    if (driver == nullptr) spdlog::warn("cannot load FOVEA_FALLBACK_DRIVER: {}", dlerror());
    AddDevices(PlatformsOf(driver), all);
  }
  return all;
}

Machine Machine::This() {
  return {.has_nvidia_driver = Load(kNvidiaLibrary) != nullptr,
          .has_rusticl = Load("libRusticlOpenCL.so.1", RTLD_NOLOAD) != nullptr};
}

std::optional<std::string> ExplainHiddenGpu(std::span<const DeviceInfo> devices,
                                            const Machine& machine) {
  const auto is_nvidias = [](const DeviceInfo& each) { return each.vendor.starts_with("NVIDIA"); };
  if (std::ranges::none_of(devices, is_nvidias)) {
    if (auto explanation = ExplainNvidia(machine)) return explanation;
  }
  // Beside a GPU that works, another is most likely the processor's small one.
  if (std::ranges::count(devices, DeviceKind::kGpu, &DeviceInfo::kind) != 0) return std::nullopt;
  std::error_code absent;
  for (const fs::path& node : fs::directory_iterator(machine.root / "dev/dri", absent)) {
    if (!node.filename().string().starts_with("renderD")) continue;
    if (auto explanation = ExplainRenderNode(node, machine)) return explanation;
  }
  return std::nullopt;
}

std::string AdviseOnDrivers(std::span<const DeviceInfo> devices, const Machine& machine) {
  const std::optional<std::string> gpu = ExplainHiddenGpu(devices, machine);
  if (std::ranges::count(devices, DeviceKind::kCpu, &DeviceInfo::kind) != 0)
    return gpu.value_or("this machine shows no GPU");
  return fmt::format(
      "{}to use the CPU, {}install fovea-server's wheel with its extra [cpu], or install "
      "pocl-opencl-icd, which needs a cache folder that it can write (POCL_CACHE_DIR)",
      gpu ? *gpu + "; " : "", machine.has_rusticl ? "set RUSTICL_ENABLE=llvmpipe, or " : "");
}

}  // namespace fovea::opencl
