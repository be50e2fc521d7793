#pragma once

#include "fovea/extract/extractor.h"

namespace fovea::server {

// Builds and runs the JPEG decoder's kernels on a small image, and throws Error(kDeviceFault)
// unless its features are those of libjpeg-turbo's pixels.
void SelfTestJpeg(Extractor& extractor);

}  // namespace fovea::server
