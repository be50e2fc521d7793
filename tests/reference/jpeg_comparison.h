// Holds the device's JPEG decoder to image::Decode, which is to say libjpeg-turbo.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fovea/opencl/device.h"
#include "fovea/opencl/lane.h"

namespace fovea::reference {

struct JpegCase {
  std::string file;
  int factor = 1;  // It asks for the max_size that has it decoded at this fraction of its size.
};

// For each case: "same" if the device gives the host's pixels, and the host has no warning; the
// name of the reason if it is declined; "refused" if both give the same error; or else "WRONG: "
// and what. The cases share launches, as many at a time as a lane takes.
std::vector<std::string> CompareJpegs(opencl::Lane& lane, std::span<const JpegCase> cases);

// The file with a few bytes changed, dropped, repeated or made markers, or with its end cut off.
std::string Damaged(std::string file, uint32_t seed);

}  // namespace fovea::reference
