// Cameras' raw files. Most are TIFF files too, whose first page is a small preview.
#pragma once

#include "fovea/image/bytes.h"

namespace fovea::image {

// Throws Error(kUnsupportedFormat) if the file is one, and names its kind or its maker.
void RefuseCameraRaw(Bytes file);

}  // namespace fovea::image
