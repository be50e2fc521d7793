#include "fovea/load/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fovea::load {
namespace {

constexpr double kWidth = 520;
constexpr double kHeight = 300;
constexpr double kLeft = 62;
constexpr double kRight = kWidth - 22;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 46;
constexpr size_t kMostDots = 60;

// Multiples of 1, 2 or 5 times a power of ten, from 0 until `most` is covered.
std::vector<Tick> RoundTicks(double most) {
  const double rough = (most > 0 ? most : 1) / 6;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
  std::vector<Tick> ticks;
  for (int i = 0; i < 2 || ticks.back().at < most; ++i) {
    ticks.push_back({i * step, fmt::format("{:g}", i * step)});
  }
  return ticks;
}

// Powers of ten, at their exponents.
std::vector<Tick> DecadeTicks(double least, double most) {
  std::vector<Tick> ticks;
  for (int i = static_cast<int>(std::floor(least)); ticks.size() < 2 || ticks.back().at < most;
       ++i) {
    ticks.push_back({static_cast<double>(i), fmt::format("{:g}", std::pow(10, i))});
  }
  return ticks;
}

struct Axis {
  std::vector<Tick> ticks;
  double from = 0;
  double to = 0;

  double Place(double value) const {
    return from + (to - from) * (value - ticks.front().at) / (ticks.back().at - ticks.front().at);
  }
};

std::string Grid(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  for (const Tick& tick : x.ticks) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", x.Place(tick.at), kBottom + 17,
                       tick.label);
  }
  for (const Tick& tick : y.ticks) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text class="y" x="{0}" y="{1:.1f}" dx="-7" dy="4">{3}</text>)",
                       kLeft, y.Place(tick.at), kRight, tick.label);
  }
  return svg + fmt::format(R"(<text x="{}" y="{}">{}</text>)"
                           R"svg(<text transform="translate(13 {}) rotate(-90)">{}</text>)svg",
                           (kLeft + kRight) / 2, kHeight - 8, chart.x_label, (kTop + kBottom) / 2,
                           chart.y_label);
}

std::string Line(const Series& series, const Axis& x, const Axis& y) {
  std::string path;
  std::string dots;
  bool joined = false;
  for (const Point& point : series.points) {
    if (std::isfinite(point.y)) {
      const double across = x.Place(point.x);
      const double down = y.Place(point.y);
      path += fmt::format("{}{:.1f} {:.1f}h0", joined ? 'L' : 'M', across, down);
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", across, down);
    }
    joined = std::isfinite(point.y);
  }
  return fmt::format(R"(<path d="{}"/>{})", path, series.points.size() <= kMostDots ? dots : "");
}

}  // namespace

std::string Draw(const Chart& chart) {
  std::vector<Series> lines = chart.series;
  double most_x = 0;
  double least_y = std::numeric_limits<double>::infinity();
  double most_y = -least_y;
  for (Series& series : lines) {
    for (Point& point : series.points) {
      if (chart.log_y) point.y = std::log10(point.y);
      most_x = std::max(most_x, point.x);
      if (!std::isfinite(point.y)) continue;
      least_y = std::min(least_y, point.y);
      most_y = std::max(most_y, point.y);
    }
  }
  if (least_y > most_y) return "";
  const Axis x = {chart.x_ticks.empty() ? RoundTicks(most_x) : chart.x_ticks, kLeft, kRight};
  const Axis y = {chart.log_y ? DecadeTicks(least_y, most_y) : RoundTicks(most_y), kBottom, kTop};

  std::string legend;
  std::string svg = Grid(chart, x, y);
  for (size_t i = 0; i < lines.size(); ++i) {
    legend += fmt::format(R"( <span class="s{}">{}</span>)", i, lines[i].name);
    svg += fmt::format(R"(<g class="s{}">{}</g>)", i, Line(lines[i], x, y));
  }
  return fmt::format(R"(<figure><figcaption><b>{0}</b>{1}</figcaption>)"
                     R"(<svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">{4}</svg></figure>)"
                     "\n",
                     chart.title, legend, kWidth, kHeight, svg);
}

}  // namespace fovea::load
