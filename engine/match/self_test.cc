#include "fovea/match/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace fovea {
namespace {

// More than one team's and one slice's rows, and a multiple of nothing.
constexpr size_t kQueryRows = 267;
constexpr size_t kTrainRows = 301;

// Small whole numbers, whose sums are exact in every type.
struct Sets {
  DescriptorFormat format;
  std::vector<uint8_t> query;
  std::vector<uint8_t> train;

  // Query rows are train rows with more and more noise, so that each test drops some.
  explicit Sets(DescriptorFormat wanted) : format(wanted), train(kTrainRows * wanted.length) {
    std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the sets are always the same.
    std::ranges::generate(train, [&] { return static_cast<uint8_t>(random()); });
    for (size_t row = 0; row < kQueryRows; ++row) {
      const size_t first = random() % kTrainRows * format.length;
      for (size_t i = 0; i < format.length; ++i)
        query.push_back(random() % kQueryRows < row ? random() : train[first + i]);
    }
  }

  float Distance(size_t query_row, size_t train_row) const {
    const uint8_t* const a = &query[query_row * format.length];
    const uint8_t* const b = &train[train_row * format.length];
    int sum = 0;
    if (IsHamming(format.type)) {
      const bool cells = format.type == DescriptorType::kTwoBit;
      for (size_t i = 0; i < format.length; ++i) {
        const unsigned differing = a[i] ^ b[i];
        sum += std::popcount(cells ? (differing | differing >> 1U) & 0x55U : differing);
      }
      return static_cast<float>(sum);
    }
    for (size_t i = 0; i < format.length; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return std::sqrt(static_cast<float>(sum));
  }
};

struct TwoNearest {
  size_t row = 0;
  float distance = INFINITY;
  float second_distance = INFINITY;

  void Offer(size_t other, float away) {
    second_distance = std::min(second_distance, std::max(away, distance));
    if (away < distance) row = other, distance = away;
  }
  bool IsDistinct(double ratio) const { return distance < ratio * second_distance; }
};

opencl::Fault Check(Matcher& matcher, DescriptorFormat format) {
  const Sets sets(format);
  std::vector<TwoNearest> forward(kQueryRows);
  std::vector<TwoNearest> back(kTrainRows);
  for (size_t q = 0; q < kQueryRows; ++q) {
    for (size_t t = 0; t < kTrainRows; ++t) {
      const float distance = sets.Distance(q, t);
      forward[q].Offer(t, distance);
      back[t].Offer(q, distance);
    }
  }
  const std::vector<float> float_query(sets.query.begin(), sets.query.end());
  const std::vector<float> float_train(sets.train.begin(), sets.train.end());
  const auto view = [&](const auto& bytes, const auto& floats) {
    return Descriptors{format.type == DescriptorType::kFloat32 ? std::as_bytes(std::span(floats))
                                                               : std::as_bytes(std::span(bytes)),
                       format};
  };
  for (const bool both : {false, true}) {
    const MatchOptions options = {.two_way_ratio = both, .second_nearest = both};
    std::vector<Match> right;
    for (size_t q = 0; q < kQueryRows; ++q) {
      const TwoNearest& nearest = forward[q];
      if (nearest.IsDistinct(options.ratio) && back[nearest.row].row == q &&
          (!both || back[nearest.row].IsDistinct(options.ratio))) {
        right.push_back(
            {static_cast<int32_t>(q), static_cast<int32_t>(nearest.row), nearest.distance});
      }
    }
    if (matcher.Find(view(sets.query, float_query), view(sets.train, float_train), options) !=
        right)
      return fmt::format("it mismatched descriptors of {} bytes", format.bytes());
  }
  return std::nullopt;
}

}  // namespace

opencl::Fault CheckMatching(Matcher& matcher) {
  using enum DescriptorType;
  // Matrix units take only the first.
  for (const DescriptorFormat format :
       {DescriptorFormat{kUint8, 128}, {kUint8, 21}, {kBinary, 9}, {kTwoBit, 9}, {kFloat32, 19}}) {
    if (opencl::Fault fault = Check(matcher, format)) return fault;
  }
  return std::nullopt;
}

}  // namespace fovea
