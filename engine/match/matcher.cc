#include "fovea/match/matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/match/search.h"

namespace fovea {
namespace {

using kernels::Nearest;

// No sum of squares of such values overflows a float.
constexpr float kLargestValue = 1e15F;

void RequireFinite(std::string_view name, const Descriptors& set) {
  if (set.format.type != DescriptorType::kFloat32) return;
  // As integers, magnitudes keep their order, NaNs come last, and the loop is vectorised.
  const auto bits = [&](size_t i) {
    int32_t word = 0;
    std::memcpy(&word, &set.bytes[i * sizeof(float)], sizeof(float));
    return word;
  };
  const auto is_bad = [&](size_t i) {
    return (bits(i) & INT32_MAX) > std::bit_cast<int32_t>(kLargestValue);
  };
  int any_bad = 0;
  for (size_t i = 0; i < set.bytes.size() / sizeof(float); ++i) any_bad |= is_bad(i) ? 1 : 0;
  if (any_bad == 0) return;
  size_t i = 0;
  while (!is_bad(i)) ++i;
  throw Error(
      Reason::kInvalidDescriptors,
      fmt::format("row {} of the {} descriptors holds {}; values must be finite, and at "
                  "most {:g} in magnitude",
                  i / set.format.length, name, std::bit_cast<float>(bits(i)), kLargestValue));
}

// On the host, whose square root is correctly rounded, as OpenCV's is. A device's need not be.
float Distance(int sum, DescriptorType type) {
  if (type == DescriptorType::kBinary) return static_cast<float>(sum);
  return std::sqrt(type == DescriptorType::kFloat32 ? std::bit_cast<float>(sum)
                                                    : static_cast<float>(sum));
}

std::vector<Match> KeepDistinct(const std::vector<Nearest>& nearest, DescriptorType type,
                                const MatchOptions& options) {
  std::vector<Match> matches;
  matches.reserve(nearest.size());
  for (size_t i = 0; i < nearest.size(); ++i) {
    const auto [row, sum, second_sum] = nearest[i];
    const float distance = Distance(sum, type);
    const bool distinct =
        options.ratio == 0 ||
        (second_sum != kernels::kNoSum && distance < options.ratio * Distance(second_sum, type));
    const bool near = options.max_distance == 0 || distance <= options.max_distance;
    if (distinct && near) matches.push_back({static_cast<int32_t>(i), row, distance});
  }
  return matches;
}

// Only the train rows that are still matched look back, which after a ratio test are few.
void KeepMutual(std::vector<Match>& matches, size_t train_rows, Search& search,
                const Matcher::Checkpoint& checkpoint) {
  std::vector<int32_t> place(train_rows, -1);  // Of each train row among the picks.
  std::vector<int32_t> picks;
  picks.reserve(matches.size());
  for (const Match& match : matches) {
    if (place[match.train] >= 0) continue;
    place[match.train] = static_cast<int32_t>(picks.size());
    picks.push_back(match.train);
  }
  const std::vector<Nearest> back = search.Backward(picks, checkpoint);
  std::erase_if(matches,
                [&](const Match& match) { return back[place[match.train]].row != match.query; });
}

}  // namespace

MatchMemory EstimateMemory(const Descriptors& query, const Descriptors& train) {
  return {Search::DeviceBytes(query, train),
          query.size() * (sizeof(Match) + sizeof(Nearest) + sizeof(int32_t)) +
              train.size() * sizeof(int32_t) + Search::StagingBytes(query, train)};
}

class Matcher::Impl {
 public:
  explicit Impl(opencl::Device opened) : device(std::move(opened)) {}

  std::vector<Match> Find(const Descriptors& query, const Descriptors& train,
                          const MatchOptions& options, const Checkpoint& checkpoint) {
    if (!lane) lane.emplace(device, /*profiling=*/false);
    if (!search) search.emplace(*lane);
    search->Upload(query, train);
    std::vector<Match> matches =
        KeepDistinct(search->Forward(checkpoint), query.format.type, options);
    if (options.mutual && !matches.empty()) KeepMutual(matches, train.size(), *search, checkpoint);
    return matches;
  }

  // After a failure the buffers may be half made, and commands may still be reading the sets.
  void Recover() {
    if (lane) lane->Abandon();
    search.reset();
  }

  opencl::Device device;
  std::optional<opencl::Lane> lane;  // Opened at its first use, since many callers never match.
  std::optional<Search> search;
};

Matcher::Matcher(const opencl::Device& device) : impl_(std::make_unique<Impl>(device)) {}

Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;
Matcher::~Matcher() = default;

std::vector<Match> Matcher::Find(const Descriptors& query, const Descriptors& train,
                                 const MatchOptions& options, const Checkpoint& checkpoint) {
  Validate(options);
  Validate(query, train);
  RequireFinite("query", query);
  RequireFinite("train", train);
  if (query.size() == 0 || train.size() == 0) return {};
  try {
    return impl_->Find(query, train, options, checkpoint);
  } catch (const cl::Error& error) {
    impl_->Recover();
    throw opencl::Translate(error, impl_->device.info().name);
  } catch (...) {
    impl_->Recover();
    throw;
  }
}

size_t Matcher::device_bytes() const { return impl_->lane ? impl_->lane->device_bytes() : 0; }

void Matcher::ReleaseMemory() { impl_->search.reset(); }

}  // namespace fovea
