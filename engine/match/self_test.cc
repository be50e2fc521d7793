#include <cstdint>
#include <span>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/match/matcher.h"

namespace fovea {
namespace {

constexpr int kRows = 100;

// Query row i is train row kRows - 1 - i with 1 added to its last element, which is even. So in
// every type it is at a distance of 1, and every other row is further.
template <typename T>
void Check(Matcher& matcher, DescriptorType type, size_t length = 8) {
  std::vector<T> query;
  std::vector<T> train;
  std::vector<Match> expected;
  for (int i = 0; i < kRows; ++i) {
    query.insert(query.end(), length, static_cast<T>(2 * (kRows - 1 - i)));
    query.back() += 1;
    train.insert(train.end(), length, static_cast<T>(2 * i));
    expected.push_back({i, kRows - 1 - i, 1});
  }
  const DescriptorFormat format = {type, length};
  const auto is_right = [&](const MatchOptions& options) {
    return matcher.Find({std::as_bytes(std::span(query)), format},
                        {std::as_bytes(std::span(train)), format}, options) == expected;
  };
  if (!is_right({}) || !is_right({.two_way_ratio = true, .second_nearest = true})) {
    throw Error(Reason::kDeviceFault,
                "the device gives wrong results: it mismatched the self-test's descriptors");
  }
}

}  // namespace

void Matcher::SelfTest() {
  Check<uint8_t>(*this, DescriptorType::kUint8);
  Check<uint8_t>(*this, DescriptorType::kUint8, 128);  // For matrix units.
  Check<uint8_t>(*this, DescriptorType::kBinary);
  Check<float>(*this, DescriptorType::kFloat32);
}

}  // namespace fovea
