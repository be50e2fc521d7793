// A sample of a right result. Devices differ in their last bits, and so in a few keypoints that lie
// on a threshold, so a result need only come near it.
#pragma once

#include <string>
#include <string_view>

#include "fovea/core/features.h"
#include "fovea/opencl/self_test.h"

namespace fovea {

// As text: a line with the name and the counts, a line for each keypoint of the sample, and an
// empty line.
std::string KnownAnswer(std::string_view name, const Features& right);

// `answers` holds the answer of that name among others.
opencl::Fault Compare(const Features& found, std::string_view name, std::string_view answers);

}  // namespace fovea
