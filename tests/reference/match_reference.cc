#include "match_reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

namespace fovea::reference {
namespace {

double Element(const Descriptors& set, size_t row, size_t column) {
  const size_t at = row * set.format.length + column;
  if (set.format.type != DescriptorType::kFloat32) return std::to_integer<int>(set.bytes[at]);
  float value = 0;
  std::memcpy(&value, &set.bytes[at * sizeof(float)], sizeof(float));
  return value;
}

// The two rows of `among` that are nearest to a row of `from`, each as its sum and its number.
std::vector<std::pair<double, int>> NearestTwo(const Descriptors& from, size_t row,
                                               const Descriptors& among) {
  std::vector<std::pair<double, int>> all;
  for (size_t other = 0, count = among.size(); other < count; ++other) {
    double sum = 0;
    for (size_t i = 0; i < from.format.length; ++i) {
      const double a = Element(from, row, i);
      const double b = Element(among, other, i);
      const unsigned differing = static_cast<unsigned>(static_cast<int>(a) ^ static_cast<int>(b));
      if (from.format.type == DescriptorType::kTwoBit) {
        for (const unsigned cell : {0x03U, 0x0CU, 0x30U, 0xC0U}) sum += (differing & cell) != 0;
      } else {
        sum += IsHamming(from.format.type) ? std::popcount(differing) : (a - b) * (a - b);
      }
    }
    all.emplace_back(sum, other);
  }
  std::vector<std::pair<double, int>> two(std::min<size_t>(2, all.size()));
  std::ranges::partial_sort_copy(all, two);
  return two;
}

}  // namespace

DescriptorSet RandomSet(size_t rows, DescriptorFormat format, unsigned levels, uint32_t seed) {
  std::mt19937 random(seed);
  DescriptorSet set = {std::vector<std::byte>(rows * format.bytes()), format};
  for (size_t i = 0; i < rows * format.length; ++i) {
    const auto value = static_cast<float>(random() % levels);
    if (format.type == DescriptorType::kFloat32) {
      std::memcpy(&set.bytes[i * sizeof(float)], &value, sizeof(float));
    } else {
      set.bytes[i] = static_cast<std::byte>(static_cast<int>(value));
    }
  }
  return set;
}

FoundMatches FindMatches(const Descriptors& query, const Descriptors& train,
                         const MatchOptions& options) {
  const auto distance_of = [&](double sum) {
    const auto rounded = static_cast<float>(sum);
    return IsHamming(query.format.type) ? rounded : std::sqrt(rounded);
  };
  const auto is_distinct = [&](const auto& two) {
    return options.ratio == 0 || (two.size() == 2 && distance_of(two[0].first) <
                                                         options.ratio * distance_of(two[1].first));
  };
  FoundMatches found;
  for (int row = 0; std::cmp_less(row, query.size()); ++row) {
    const auto two = NearestTwo(query, row, train);
    if (two.empty() || !is_distinct(two)) continue;
    const float distance = distance_of(two[0].first);
    if (options.max_distance != 0 && distance > options.max_distance) continue;
    if (options.mutual) {
      const auto back = NearestTwo(train, two[0].second, query);
      if (back[0].second != row || (options.two_way_ratio && !is_distinct(back))) continue;
    }
    found.matches.push_back({row, two[0].second, distance});
    if (!options.second_nearest) continue;
    found.seconds.push_back(two.size() == 2
                                ? Neighbour{two[1].second, distance_of(two[1].first)}
                                : Neighbour{-1, std::numeric_limits<float>::infinity()});
  }
  return found;
}

}  // namespace fovea::reference
