// The OpenCL C++ bindings, held to version 1.2, which is all that some drivers offer.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <string_view>
#include <vector>

#include "fovea/core/error.h"

namespace fovea::opencl {

// Every device of every driver, in the order of ListDevices().
std::vector<cl::Device> AllDevices();

// The driver's failure as ours: kOutOfMemory if an allocation failed, and otherwise kDeviceFault.
Error Translate(const cl::Error& error, std::string_view device_name);

}  // namespace fovea::opencl
