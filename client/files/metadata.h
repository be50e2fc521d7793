// How files record what their descriptors are.
#pragma once

#include <string_view>

#include "fovea/core/features.h"

namespace fovea::files {

inline constexpr const char* kKindKey = "descriptor_kind";
inline constexpr const char* kDistanceKey = "distance";

constexpr std::string_view DistanceOf(DescriptorType type) {
  if (type == DescriptorType::kTwoBit) return "hamming2";
  return type == DescriptorType::kBinary ? "hamming" : "l2";
}

}  // namespace fovea::files
