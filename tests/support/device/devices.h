// Real devices and comparisons for tests of the engine. They run on a GPU if there is one.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/opencl/device.h"

namespace fovea::testing {

// Opened once for each shape, since building kernels takes seconds.
const opencl::Device& DeviceWith(opencl::KernelShape shape);

// A device of its own, whose launches are cut into the smallest parts.
opencl::Device DeviceWithShortSteps(opencl::KernelShape shape);

std::string ShapeName(opencl::KernelShape shape);

// A test that runs with the kernels of both shapes: see INSTANTIATE_FOR_SHAPES.
class ShapeTest : public ::testing::TestWithParam<opencl::KernelShape> {
 protected:
  static const opencl::Device& device() { return DeviceWith(GetParam()); }

  Extractor extractor_{device()};
};

#define INSTANTIATE_FOR_SHAPES(suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                                      \
      , suite,                                                                                   \
      ::testing::Values(::fovea::opencl::KernelShape::kGpu, ::fovea::opencl::KernelShape::kCpu), \
      [](const auto& each) { return ::fovea::testing::ShapeName(each.param); })

// A descriptor's elements, whatever their type.
std::vector<float> DescriptorOf(const Features& features, size_t row);

// Every column of a row, or of a whole result, for exact comparison.
std::string BytesOf(const Features& features, size_t row);
std::string BytesOf(const Features& features);

// The smaller angle between two directions.
double DegreesApart(double a_deg, double b_deg);

}  // namespace fovea::testing
