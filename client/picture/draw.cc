#include "fovea/picture/draw.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <ranges>
#include <vector>

#include "fovea/picture/backdrop.h"
#include "fovea/picture/painter.h"

namespace fovea::picture {
namespace {

using image::ColourImage;
using image::Rgb;

constexpr double kTurn = 2 * std::numbers::pi;

// A smaller picture has no room for marks, and a larger one is slow to write and to open.
constexpr double kShortestSide = 1000;
constexpr double kLongestSide = 4096;

// The most that rings may hide of any neighbourhood, and dots of the whole photograph.
constexpr double kRingCover = 0.2;
constexpr double kDotCover = 0.08;

// Matches are joined at about this many places, when they cover all of the first photograph.
constexpr size_t kLines = 100;

constexpr Rgb kGround = {16, 17, 22};
constexpr Ink kShadow = {kGround, 0.45};

// Bright colours from cool to warm, for `t` from 0 to 1.
Rgb Ramp(double t) {
  constexpr auto kStops = std::to_array<Rgb>({{70, 190, 255},
                                              {50, 240, 200},
                                              {170, 245, 80},
                                              {255, 220, 50},
                                              {255, 140, 60},
                                              {255, 90, 170}});
  const double at = std::clamp(t, 0.0, 1.0) * (kStops.size() - 1);
  const size_t low = std::min(static_cast<size_t>(at), kStops.size() - 2);
  Rgb colour;
  for (size_t c = 0; c < colour.size(); ++c) {
    colour[c] = std::lround(std::lerp(kStops[low][c], kStops[low + 1][c], at - low));
  }
  return colour;
}

// From 0 for a ratio of 1 or less, to 1 for a ratio of 16 or more.
double Grade(double ratio) { return std::log2(std::clamp(ratio, 1.0, 16.0)) / 4; }

// Small things are enlarged by a whole factor, which keeps them crisp.
double Zoom(double longer_side) {
  return std::min(std::ceil(kShortestSide / longer_side), kLongestSide / longer_side);
}

// It grows more slowly than the picture, which is then legible both whole and close up.
double LineWidth(Size picture) {
  return 1.5 * std::pow(std::max(picture.width, picture.height) / 1200.0, 0.6);
}

double DotRadius(Size panel, size_t count, double most) {
  const double area = kDotCover * panel.pixels() / std::max<size_t>(count, 1);
  return std::min(most, std::max(0.6, std::sqrt(area / std::numbers::pi)));
}

// Where a photograph lies in a picture.
struct Panel {
  Panel(Size photo, double zoom, int left_edge = 0)
      : size{std::max<int>(1, std::lround(photo.width * zoom)),
             std::max<int>(1, std::lround(photo.height * zoom))},
        left(left_edge),
        scale_x(static_cast<double>(size.width) / photo.width),
        scale_y(static_cast<double>(size.height) / photo.height) {}

  Point Place(const Keypoint& keypoint) const {
    return {left + (keypoint.x + 0.5) * scale_x, (keypoint.y + 0.5) * scale_y};
  }

  Size size;
  int left;
  double scale_x;
  double scale_y;
};

// A feature file may hold anything. NaN fails too.
bool IsInReach(Point point) { return std::abs(point.x) + std::abs(point.y) < 16 * kLongestSide; }

// A keypoint in the picture. Its ring is the unit circle, and its tick the x axis, of a frame.
struct Mark {
  Point centre;
  Point x_axis;
  Point y_axis;
  bool has_tick = false;
  float response = 0;

  double radius() const { return std::sqrt(std::abs(x_axis.x * y_axis.y - x_axis.y * y_axis.x)); }
  double longest_reach() const {
    return std::max(std::hypot(x_axis.x, x_axis.y), std::hypot(y_axis.x, y_axis.y));
  }

  std::vector<Point> Outline() const {
    const int steps = 8 + static_cast<int>(7 * std::sqrt(longest_reach()));  // Within 0.1 px.
    std::vector<Point> points;
    if (has_tick) points.push_back(centre);
    for (int i = 0; i <= steps; ++i) {
      const double c = std::cos(kTurn * i / steps);
      const double s = std::sin(kTurn * i / steps);
      points.push_back(
          {centre.x + c * x_axis.x + s * y_axis.x, centre.y + c * x_axis.y + s * y_axis.y});
    }
    return points;
  }
};

AffineFrame RoundFrame(const Keypoint& keypoint) {
  const float angle = keypoint.angle_deg * static_cast<float>(kTurn / 360);
  const float c = keypoint.size / 2 * std::cos(angle);
  const float s = keypoint.size / 2 * std::sin(angle);
  return {c, -s, s, c};
}

// Strongest first.
std::vector<Mark> MarksOf(const Features& features, const Panel& panel) {
  std::vector<Mark> marks;
  for (size_t i = 0; i < features.size(); ++i) {
    const Keypoint& keypoint = features.keypoints[i];
    const AffineFrame frame =
        features.affine_frames.empty() ? RoundFrame(keypoint) : features.affine_frames[i];
    const Mark mark = {panel.Place(keypoint),
                       {frame[0] * panel.scale_x, frame[2] * panel.scale_y},
                       {frame[1] * panel.scale_x, frame[3] * panel.scale_y},
                       keypoint.angle_deg != Keypoint().angle_deg,
                       keypoint.response};
    if (IsInReach(mark.centre) && IsInReach(mark.x_axis) && IsInReach(mark.y_axis) &&
        !std::isnan(mark.response)) {
      marks.push_back(mark);
    }
  }
  std::ranges::stable_sort(marks, std::greater(), &Mark::response);
  return marks;
}

// How much of each square of a picture has been hidden by lines.
class Crowding {
 public:
  Crowding(Size picture, double line_width)
      : side_(24 * line_width),
        grid_{static_cast<int>(picture.width / side_) + 1,
              static_cast<int>(picture.height / side_) + 1},
        covers_(grid_.pixels()) {}

  // Counts a line in, unless the squares that it crosses are full on average.
  bool Admit(std::span<const Point> line, double width) {
    double cover = 0;
    for (const Point point : line) cover += CoverAt(point);
    if (cover > kRingCover * line.size()) return false;
    for (size_t i = 1; i < line.size(); ++i) {
      const double length = std::hypot(line[i].x - line[i - 1].x, line[i].y - line[i - 1].y);
      CoverAt(line[i]) += std::min(length, side_) * width / (side_ * side_);
    }
    return true;
  }

 private:
  // What is outside the picture counts for nothing.
  double& CoverAt(Point point) {
    const int x = static_cast<int>(std::floor(point.x / side_));
    const int y = static_cast<int>(std::floor(point.y / side_));
    if (x >= 0 && x < grid_.width && y >= 0 && y < grid_.height)
      return covers_[y * grid_.width + x];
    return outside_ = 0;
  }

  double side_;
  Size grid_;
  std::vector<double> covers_;
  double outside_ = 0;
};

// A match in the picture.
struct Link {
  Point a;
  Point b;
  float distance = 0;
  Rgb colour{};
};

// All matches, if there are few. Otherwise the nearest that keep apart from each other, and none of
// the farthest third: wrong matches tend to lie alone, so spreading would favour them. `links` is
// sorted by distance.
std::vector<Link> SpreadOut(const std::vector<Link>& links, Size panel) {
  if (links.size() <= kLines) return links;
  const double spacing =
      std::max(std::sqrt(0.6 * panel.pixels() / kLines), 1.0 * panel.width / kLines);
  std::vector<Link> chosen;
  for (const Link& link : std::span(links).first(links.size() * 2 / 3)) {
    const auto is_near = [&](const Link& other) {
      return std::hypot(link.a.x - other.a.x, link.a.y - other.a.y) < spacing;
    };
    if (std::ranges::none_of(chosen, is_near)) chosen.push_back(link);
  }
  return chosen;
}

}  // namespace

ColourImage DrawKeypoints(const ColourImage& photo, const Features& features) {
  const Panel panel(photo.size, Zoom(std::max(photo.size.width, photo.size.height)));
  ColourImage picture{panel.size, std::vector<Rgb>(panel.size.pixels())};
  PaintBackdrop(photo, 0, panel.size, picture);

  const double width = LineWidth(picture.size);
  const double least_radius = 1.5 * width;  // A smaller ring has no hole.
  const std::vector<Mark> marks = MarksOf(features, panel);
  double smallest = std::numeric_limits<double>::infinity();
  for (const Mark& mark : marks) smallest = std::min(smallest, mark.radius());
  smallest = std::max(smallest, least_radius);
  const auto width_of = [&](const Mark& mark) {
    return width * std::lerp(0.65, 1.5, Grade(mark.radius() / least_radius));
  };
  const auto ink_of = [&](const Mark& mark) { return Ink{Ramp(Grade(mark.radius() / smallest))}; };

  std::vector<Mark> rings;
  std::vector<Mark> dots;
  Crowding crowding(picture.size, width);
  for (const Mark& mark : marks) {
    const bool is_ring =
        mark.radius() >= least_radius && crowding.Admit(mark.Outline(), width_of(mark));
    (is_ring ? rings : dots).push_back(mark);
  }

  Painter painter(picture);
  const double dot_radius = DotRadius(panel.size, dots.size(), 1.1 * width);
  for (const Mark& dot : dots) painter.Dot(dot.centre, 1.6 * dot_radius, kShadow);
  for (const Mark& ring : rings) painter.Stroke(ring.Outline(), 2 * width_of(ring), kShadow);
  for (const Mark& dot : dots) painter.Dot(dot.centre, dot_radius, ink_of(dot));
  for (const Mark& ring : std::views::reverse(rings)) {
    painter.Stroke(ring.Outline(), width_of(ring), ink_of(ring));
  }
  return picture;
}

ColourImage DrawMatches(const ColourImage& a, const ColourImage& b,
                        std::span<const MatchedPoints> matches) {
  // Both get the taller one's height.
  const double height = std::max(a.size.height, b.size.height);
  const double to_height_a = height / a.size.height;
  const double to_height_b = height / b.size.height;
  const double zoom =
      Zoom(std::max(height, a.size.width * to_height_a + b.size.width * to_height_b));
  const Panel left(a.size, zoom * to_height_a);
  const Panel right(b.size, zoom * to_height_b, left.size.width + 8);
  const Size size = {right.left + right.size.width, std::max(left.size.height, right.size.height)};
  ColourImage picture{size, std::vector<Rgb>(size.pixels(), kGround)};
  PaintBackdrop(a, left.left, left.size, picture);
  PaintBackdrop(b, right.left, right.size, picture);

  std::vector<Link> links;
  for (const MatchedPoints& match : matches) {
    const Link link = {left.Place(match.a), right.Place(match.b), match.distance};
    if (IsInReach(link.a) && IsInReach(link.b)) links.push_back(link);
  }
  // Colour follows the place in the first photograph, so a wrong match is a speck in the second.
  std::ranges::stable_sort(links, {}, [](const Link& link) { return link.a.y + link.a.x / 4; });
  for (size_t i = 0; i < links.size(); ++i) links[i].colour = Ramp((i + 0.5) / links.size());
  std::ranges::stable_sort(links, {}, &Link::distance);

  Painter painter(picture);
  const double width = LineWidth(size);
  const auto paint_ends = [&](const std::vector<Link>& some, double radius) {
    for (const Link& link : some) {
      for (const Point end : {link.a, link.b}) painter.Dot(end, 1.5 * radius, kShadow);
    }
    for (const Link& link : some) {
      for (const Point end : {link.a, link.b}) painter.Dot(end, radius, {link.colour});
    }
  };
  paint_ends(links, DotRadius(left.size, links.size(), 1.05 * width));
  const std::vector<Link> joined = SpreadOut(links, left.size);
  for (const Link& link : joined) {
    painter.Stroke(std::array{link.a, link.b}, 0.85 * width, {link.colour, 0.85});
  }
  paint_ends(joined, 2 * width);
  return picture;
}

}  // namespace fovea::picture
