#include "fovea/export/conventions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>

namespace fovea::exports {

void UnitDescriptor(const Features& features, size_t row, std::span<float> unit) {
  const DescriptorFormat format = features.descriptor_format;
  const auto bytes = features.descriptors.subspan(row * format.bytes(), format.bytes());
  if (format.type == DescriptorType::kFloat32) {
    std::memcpy(unit.data(), bytes.data(), bytes.size());
  } else {
    std::ranges::transform(bytes, unit.begin(),
                           [](std::byte b) { return static_cast<uint8_t>(b); });
  }
  const float norm = std::sqrt(std::transform_reduce(unit.begin(), unit.end(), unit.begin(), 0.0F));
  if (norm == 0) return;
  for (float& value : unit) value /= norm;
}

}  // namespace fovea::exports
