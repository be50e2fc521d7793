#pragma once

#include "fovea/opencl/self_test.h"

namespace fovea {

// Decodes small JPEGs at every scale, whose pixels must be libjpeg-turbo's.
opencl::SelfTest JpegSelfTest();

// Builds and launches the decoder's kernels, so that no image waits for that. An Extractor deals
// with whatever is wrong with them.
void WarmUpJpegDecoder(const opencl::Device& device);

}  // namespace fovea
