#pragma once

#include <string>
#include <vector>

namespace fovea::load {

struct Point {
  double x = 0;
  double y = 0;  // NaN leaves a gap in the line.
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

struct Tick {
  double at = 0;
  std::string label;
};

// Its text must already be valid as HTML.
struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;  // At most three.
  std::vector<Tick> x_ticks;   // Empty takes round numbers from 0.
  bool log_y = false;
};

// A <figure> with an SVG line chart. Each series has the class s0, s1 or s2.
std::string Draw(const Chart& chart);

}  // namespace fovea::load
