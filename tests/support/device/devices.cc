#include "fovea/device_testing/devices.h"

#include <cmath>
#include <cstring>
#include <map>

namespace fovea::testing {

const opencl::Device& DeviceWith(opencl::KernelShape shape) {
  // Never destroyed: a driver may be gone before static destructors run.
  static auto* devices = new std::map<opencl::KernelShape, opencl::Device>;
  if (!devices->contains(shape)) {
    opencl::DeviceInfo info = opencl::ChooseDevices(opencl::ListDevices(), "auto").front();
    // The limits of a modest GPU, which the default tuning promises to fit.
    info.max_work_group_size = 256;
    info.local_memory_bytes = 32 << 10;
    devices->try_emplace(shape, info,
                         opencl::DeviceSettings{.tuning = opencl::Tuning::For(info, shape)});
  }
  return devices->at(shape);
}

opencl::Device DeviceWithShortSteps(opencl::KernelShape shape) {
  const opencl::DeviceInfo& info = DeviceWith(shape).info();
  opencl::Tuning tuning = opencl::Tuning::For(info, shape);
  tuning.step_samples = static_cast<int>(20'000 / info.compute_units) + 1;
  return opencl::Device(info, {.tuning = tuning});
}

std::string ShapeName(opencl::KernelShape shape) {
  return shape == opencl::KernelShape::kGpu ? "GpuShape" : "CpuShape";
}

std::vector<float> DescriptorOf(const Features& features, size_t row) {
  const DescriptorFormat format = features.descriptor_format;
  const auto bytes = features.descriptors.subspan(row * format.bytes(), format.bytes());
  std::vector<float> values(format.length);
  if (format.type == DescriptorType::kFloat32) {
    std::memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::to_integer<int>(bytes[i]);
  }
  return values;
}

std::string BytesOf(const Features& features, size_t row) {
  std::string bytes;
  const auto append = [&](auto column, size_t width) {
    if (column.empty()) return;
    const auto part = column.subspan(row * width, width);
    bytes.append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
  };
  append(features.keypoints, 1);
  append(features.octaves, 1);
  append(features.class_ids, 1);
  append(features.affine_frames, 1);
  append(features.descriptors, features.descriptor_format.bytes());
  return bytes;
}

std::string BytesOf(const Features& features) {
  std::string bytes;
  for (size_t row = 0; row < features.size(); ++row) bytes += BytesOf(features, row);
  return bytes;
}

double DegreesApart(double a_deg, double b_deg) {
  return std::abs(std::remainder(a_deg - b_deg, 360));
}

}  // namespace fovea::testing
