// An OpenCL layer that makes devices fail. The ICD loader puts it in front of the driver when
// OPENCL_LAYERS names it, so the code under test has no hooks.
//
// A test turns a fault on by creating the file FAULT.DEVICE in the folder $FAULTS_FOLDER, where
// DEVICE is a device's number or "any". With ".once" after that, the first call to meet the fault
// removes the file.
//
//   lose      A launch fails, as does every later one in its context.
//   exhaust   A launch fails for want of memory, as with drivers that allocate late.
//   allocate  Creating a buffer fails.
//   skip      A launch succeeds without running.
//   hold      A launch waits until the file is gone, and meanwhile creates held.DEVICE.
//   hang      A launch never returns.
//
// These take only "any":
//
//   miscompile  Where a program has an odd line of the file, the compiler is given the next one.
//   gpu         Every device says that it is a GPU.
//   narrow      No kernel may have work-groups of more than 64.
//   record      Each program is saved as HASH.cl with its options in the first line, and each
//               launch adds its kernel's name to the file "launches".

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>
#include <string>

namespace {

const cl_icd_dispatch* driver = nullptr;
cl_icd_dispatch layer;

std::mutex mutex;
std::set<cl_context> lost_contexts;

std::string PathOf(const std::string& name) {
  const char* const folder = std::getenv("FAULTS_FOLDER");
  return std::string(folder == nullptr ? "." : folder) + "/" + name;
}

std::string PathOf(const std::string& fault, const std::string& device) {
  return PathOf(fault + "." + device);
}

template <typename Getter, typename Object>
std::string AskText(Getter get, Object object, cl_uint name) {
  size_t size = 0;
  get(object, name, 0, nullptr, &size);
  std::string text(size, '\0');
  get(object, name, size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

// A property whose value is one handle.
template <typename Handle, typename Getter, typename Object>
Handle Ask(Getter get, Object object, cl_uint name) {
  void* handle = nullptr;
  get(object, name, sizeof(handle), static_cast<void*>(&handle), nullptr);
  return static_cast<Handle>(handle);
}

// Its number within its platform.
std::string DeviceOf(cl_context context) {
  const auto device = Ask<cl_device_id>(driver->clGetContextInfo, context, CL_CONTEXT_DEVICES);
  const auto platform = Ask<cl_platform_id>(driver->clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  std::array<cl_device_id, 64> all{};
  driver->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, all.size(), all.data(), nullptr);
  return std::to_string(std::ranges::find(all, device) - all.begin());
}

bool Meets(const std::string& fault, const std::string& device) {
  return std::ranges::any_of(
      std::array{PathOf(fault, device), PathOf(fault, "any")}, [](const std::string& path) {
        return access(path.c_str(), F_OK) == 0 || unlink((path + ".once").c_str()) == 0;
      });
}

bool IsLost(cl_context context, const std::string& device) {
  const std::scoped_lock lock(mutex);
  if (Meets("lose", device)) lost_contexts.insert(context);
  return lost_contexts.contains(context);
}

cl_int Launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint wait_count, const cl_event* waits,
              cl_event* event) {
  const auto context = Ask<cl_context>(driver->clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  const std::string device = DeviceOf(context);
  if (Meets("hold", device)) {
    close(creat(PathOf("held", device).c_str(), 0600));
    while (Meets("hold", device)) usleep(2000);
  }
  if (Meets("hang", device)) {
    while (true) pause();
  }
  if (IsLost(context, device)) return CL_OUT_OF_RESOURCES;
  if (Meets("exhaust", device)) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (Meets("record", "any")) {
    std::ofstream(PathOf("launches"), std::ios::app)
        << AskText(driver->clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME) << '\n';
  }
  if (Meets("skip", device)) return CL_SUCCESS;
  return driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                        wait_count, waits, event);
}

cl_mem CreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                    cl_int* error) {
  if (!Meets("allocate", DeviceOf(context))) {
    return driver->clCreateBuffer(context, flags, size, host, error);
  }
  if (error != nullptr) *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return nullptr;
}

cl_context CreateContext(const cl_context_properties* properties, cl_uint count,
                         const cl_device_id* devices,
                         void (*notify)(const char*, const void*, size_t, void*), void* data,
                         cl_int* error) {
  cl_context context = driver->clCreateContext(properties, count, devices, notify, data, error);
  const std::scoped_lock lock(mutex);
  lost_contexts.erase(context);  // It may have the address of one that was released.
  return context;
}

cl_program CreateProgram(cl_context context, cl_uint /*count*/, const char** texts,
                         const size_t* lengths, cl_int* error) {
  std::string source(texts[0], lengths[0]);
  std::ifstream change(PathOf("miscompile", "any"));
  for (std::string from, to; std::getline(change, from) && std::getline(change, to);) {
    if (const size_t at = source.find(from); at != std::string::npos)
      source.replace(at, from.size(), to);
  }
  const char* text = source.c_str();
  return driver->clCreateProgramWithSource(context, 1, &text, nullptr, error);
}

cl_int BuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                    const char* options, void (*notify)(cl_program, void*), void* data) {
  if (Meets("record", "any")) {
    const std::string source = AskText(driver->clGetProgramInfo, program, CL_PROGRAM_SOURCE);
    const std::string text = std::string("// ") + options + '\n' + source;
    if (!source.empty())
      std::ofstream(PathOf(std::to_string(std::hash<std::string>()(text)) + ".cl")) << text;
  }
  return driver->clBuildProgram(program, count, devices, options, notify, data);
}

cl_int GetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value,
                     size_t* size_out) {
  const cl_int status = driver->clGetDeviceInfo(device, name, size, value, size_out);
  if (name == CL_DEVICE_TYPE && value != nullptr && Meets("gpu", "any"))
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  return status;
}

cl_int GetGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                    size_t size, void* value, size_t* size_out) {
  const cl_int status =
      driver->clGetKernelWorkGroupInfo(kernel, device, name, size, value, size_out);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && value != nullptr && Meets("narrow", "any"))
    *static_cast<size_t*>(value) = 64;
  return status;
}

}  // namespace

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value_size >= sizeof(version)) std::memcpy(param_value, &version, sizeof(version));
  if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof(version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint /*num_entries*/, const cl_icd_dispatch* target_dispatch,
                   cl_uint* num_entries_ret, const cl_icd_dispatch** layer_dispatch_ret) {
  driver = target_dispatch;
  layer.clCreateBuffer = CreateBuffer;  // The loader fills in the entries that stay null.
  layer.clBuildProgram = BuildProgram;
  layer.clCreateContext = CreateContext;
  layer.clCreateProgramWithSource = CreateProgram;
  layer.clGetDeviceInfo = GetDeviceInfo;
  layer.clGetKernelWorkGroupInfo = GetGroupInfo;
  layer.clEnqueueNDRangeKernel = Launch;
  *layer_dispatch_ret = &layer;
  *num_entries_ret = sizeof(layer) / sizeof(void*);
  return CL_SUCCESS;
}
