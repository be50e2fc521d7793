// The host's part of decoding a JPEG on a device: kernels/jpeg/types.h gives the layout.
#pragma once

#include <cstdio>  // jpeglib.h needs FILE.
#include <variant>

#include <jpeglib.h>

#include "fovea/core/host_memory.h"
#include "fovea/core/staged_jpeg.h"
#include "fovea/image/decode.h"

namespace fovea::image {

// For a file of one scan, once libjpeg has read its header.
std::variant<StagingNeed, JpegDecline> PlanJpegStaging(const jpeg_decompress_struct& jpeg);

// For a file that has a plan, once libjpeg has also started to decompress it to grey. By then it
// has checked all but the scan, and has supplied the standard tables to a file that has none.
std::variant<Staged, JpegDecline> StageJpeg(const jpeg_decompress_struct& jpeg, int orientation,
                                            const HostAllocator& allocate);

}  // namespace fovea::image
