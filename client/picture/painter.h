// Anti-aliased strokes and dots. The only part that sees AGG.
#pragma once

#include <memory>
#include <span>

#include "fovea/image/colour.h"

namespace fovea::picture {

// In a picture's pixels, from the top left corner of the first.
struct Point {
  double x = 0;
  double y = 0;
};

struct Ink {
  image::Rgb colour{};
  double opacity = 1;
};

// Shapes may leave the picture, but their coordinates must be finite.
class Painter {
 public:
  explicit Painter(image::ColourImage& picture);
  Painter(const Painter&) = delete;
  Painter& operator=(const Painter&) = delete;
  ~Painter();

  // A line through the points, with round ends and corners.
  void Stroke(std::span<const Point> points, double width, Ink ink);
  void Dot(Point centre, double radius, Ink ink);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fovea::picture
