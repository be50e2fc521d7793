#include "fovea/pairing/pairing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <tuple>

#include "fovea/pairing/distinct.h"
#include "fovea/pairing/name_order.h"

namespace fovea::pairing {
namespace {

constexpr size_t kBlockImages = 1024;
constexpr size_t kSequentialNeighbours = 10;
constexpr std::array<size_t, 6> kSequentialLeaps = {16, 32, 64, 128, 256, 512};
constexpr size_t kSpatialNeighbours = 50;
constexpr double kEarthRadiusM = 6'371'000;

using Point = std::array<double, 3>;

// In metres from the Earth's centre, where the poles and the 180th meridian are nothing special.
std::optional<Point> PointOf(const std::optional<Position>& position) {
  if (!position) return std::nullopt;
  const bool is_possible =
      std::abs(position->latitude_deg) <= 90 && std::abs(position->longitude_deg) <= 360;
  if (!is_possible) return std::nullopt;
  const double latitude = position->latitude_deg * std::numbers::pi / 180;
  const double longitude = position->longitude_deg * std::numbers::pi / 180;
  const double from_axis = kEarthRadiusM * std::cos(latitude);
  return Point{from_axis * std::cos(longitude), from_axis * std::sin(longitude),
               kEarthRadiusM * std::sin(latitude)};
}

// The places of up to `count` other points within reach. Among equally near ones, as a receiver
// that repeats its last fix gives, those with near places come first.
std::vector<size_t> Nearest(std::span<const std::optional<Point>> points, size_t place,
                            const Point& from, size_t count) {
  std::vector<std::tuple<double, size_t, size_t>> near;
  for (size_t other = 0; other < points.size(); ++other) {
    const std::optional<Point>& to = points[other];
    if (other == place || !to) continue;
    double squared = 0;
    for (size_t i = 0; i < from.size(); ++i) squared += ((*to)[i] - from[i]) * ((*to)[i] - from[i]);
    if (squared > kSpatialReachM * kSpatialReachM) continue;
    near.emplace_back(squared, std::max(place, other) - std::min(place, other), other);
  }
  std::vector<size_t> nearest(std::min(count, near.size()));
  std::ranges::partial_sort(near, near.begin() + std::ssize(nearest));
  for (size_t i = 0; i < nearest.size(); ++i) nearest[i] = std::get<2>(near[i]);
  return nearest;
}

}  // namespace

client::PairSource Exhaustive(size_t images) {
  return [images, block = SetPair()]() mutable -> std::optional<std::vector<SetPair>> {
    if (block.train >= images) return std::nullopt;
    std::vector<SetPair> pairs;
    for (size_t train = block.train; train < std::min(block.train + kBlockImages, images);
         ++train) {
      for (size_t query = block.query; query < std::min(block.query + kBlockImages, train);
           ++query) {
        pairs.push_back({query, train});
      }
    }
    block.query += kBlockImages;
    if (block.query > block.train) block = {0, block.query};
    return pairs;
  };
}

std::vector<SetPair> Sequential(std::span<const std::string> names,
                                std::optional<size_t> neighbours) {
  const std::vector<size_t> order = OrderByName(names);
  std::vector<SetPair> pairs;
  const auto add_offset = [&](size_t offset) {
    for (size_t i = offset; i < order.size(); ++i) pairs.push_back({order[i - offset], order[i]});
  };
  const size_t reach = std::min(neighbours.value_or(kSequentialNeighbours), names.size());
  for (size_t offset = 1; offset <= reach; ++offset) add_offset(offset);
  if (!neighbours) std::ranges::for_each(kSequentialLeaps, add_offset);
  return Distinct(std::move(pairs));
}

SpatialPairs Spatial(std::span<const std::string> names,
                     std::span<const std::optional<Position>> positions,
                     std::optional<size_t> neighbours) {
  const std::vector<size_t> order = OrderByName(names);
  std::vector<std::optional<Point>> points(order.size());
  std::ranges::transform(order, points.begin(), [&](size_t i) { return PointOf(positions[i]); });
  const size_t count = std::min(neighbours.value_or(kSpatialNeighbours), names.size());

  SpatialPairs chosen;
  for (size_t place = 0; place < order.size(); ++place) {
    const std::optional<Point>& point = points[place];
    std::vector<size_t> partners;
    if (point) partners = Nearest(points, place, *point, count);
    if (partners.empty() && order.size() > 1) {
      (point ? chosen.out_of_reach : chosen.without_position).push_back(order[place]);
      for (size_t offset = 1; offset <= (count + 1) / 2; ++offset) {
        if (offset <= place) partners.push_back(place - offset);
        if (place + offset < order.size()) partners.push_back(place + offset);
      }
    }
    for (const size_t other : partners) chosen.pairs.push_back({order[place], order[other]});
  }
  chosen.pairs = Distinct(std::move(chosen.pairs));
  return chosen;
}

}  // namespace fovea::pairing
