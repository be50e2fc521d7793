#pragma once

#include <string>
#include <string_view>

#include "fovea/core/features.h"
#include "fovea/v1/options.pb.h"

namespace fovea::client::internal {

// The names under which files record the two.
inline constexpr const char* kKindKey = "descriptor_kind";
inline constexpr const char* kDistanceKey = "distance";

// The DescriptorKind that these options give, with their preset.
std::string KindOf(const v1::ExtractOptions& options);

constexpr std::string_view DistanceOf(DescriptorType type) {
  return type == DescriptorType::kBinary ? "hamming" : "l2";
}

}  // namespace fovea::client::internal
