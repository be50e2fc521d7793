// What an image's file says of its camera and of where that stood.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace fovea::exports {

// What is missing or damaged is empty or 0.
struct Exif {
  std::string make;
  std::string model;
  double focal_mm = 0;
  double focal_35mm_equivalent = 0;
  double sensor_pixels_per_mm = 0;
  // The size that the image had when that resolution was noted.
  double noted_width = 0;
  double noted_height = 0;
  bool says_upright = false;  // Which is more than to have no orientation.
  // Degrees north, degrees east, and metres above the sea.
  std::optional<std::array<double, 3>> position;
};

// Of an image file, whose bytes need not be valid. Any thread may call it.
Exif ReadExif(std::string_view file);

}  // namespace fovea::exports
