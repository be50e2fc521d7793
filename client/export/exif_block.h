#pragma once

#include <string>
#include <string_view>

namespace fovea::exports {

// The EXIF block of an image file as libexif takes it, after "Exif\0\0", or nothing.
std::string FindExifBlock(std::string_view file);

}  // namespace fovea::exports
