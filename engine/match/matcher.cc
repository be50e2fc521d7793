#include "fovea/match/matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>

#include "fovea/core/error.h"
#include "fovea/match/search.h"
#include "fovea/match/self_test.h"

namespace fovea {
namespace {

using kernels::Candidate;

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
  if (IsHamming(type)) return static_cast<float>(sum);
  return std::sqrt(type == DescriptorType::kFloat32 ? std::bit_cast<float>(sum)
                                                    : static_cast<float>(sum));
}

Neighbour NeighbourOf(Search::Second second, DescriptorType type) {
  if (second.sum == kernels::kNoSum) return {-1, std::numeric_limits<float>::infinity()};
  return {second.row, Distance(second.sum, type)};
}

// The device has left a few rows too many, near the ratio's bound.
FoundMatches KeepDistinct(const Search::Result& result, DescriptorType type,
                          const MatchOptions& options) {
  const size_t most =
      std::ranges::count_if(result.candidates, [](const Candidate& each) { return each.row >= 0; });
  FoundMatches found;
  found.matches.reserve(most);
  found.seconds.reserve(options.second_nearest ? most : 0);
  for (size_t i = 0; i < result.candidates.size(); ++i) {
    const auto [row, sum, rival_sum] = result.candidates[i];
    if (row < 0) continue;
    const float distance = Distance(sum, type);
    const bool distinct =
        options.ratio == 0 || distance < options.ratio * Distance(rival_sum, type);
    const bool near = options.max_distance == 0 || distance <= options.max_distance;
    if (!distinct || !near) continue;
    found.matches.push_back({static_cast<int32_t>(i), row, distance});
    if (options.second_nearest) found.seconds.push_back(NeighbourOf(result.seconds[i], type));
  }
  return found;
}

opencl::SelfTest MatchSelfTest() {
  return {"match", [](const opencl::Device& device) {
            Matcher matcher(device);
            return CheckMatching(matcher);
          }};
}

}  // namespace

MatchMemory EstimateMemory(const Descriptors& query, const Descriptors& train) {
  return {Search::DeviceBytes(query, train),
          query.size() * (sizeof(Match) + sizeof(Neighbour)) + Search::StagingBytes(query, train)};
}

// Each pair of a batch has as much room as the largest.
bool AreAlike(const DescriptorPair& a, const DescriptorPair& b) {
  static constexpr size_t kMostRows = 32768;
  const auto near = [](const Descriptors& one, const Descriptors& other) {
    const auto [fewer, more] = std::minmax({one.size(), other.size()});
    return one.format == other.format && more <= std::min(kMostRows, 4 * fewer + 1024);
  };
  return near(*a.query, *b.query) && near(*a.train, *b.train);
}

class Matcher::Impl {
 public:
  explicit Impl(opencl::Device opened) : device(std::move(opened)) {}

  // The pair's result, if that needs no search.
  std::optional<PairMatches> Check(const DescriptorPair& pair) const {
    try {
      Validate(*pair.query, *pair.train);
      if (!search || !search->Holds(pair.query)) RequireFinite("query", *pair.query);
      if (!search || !search->Holds(pair.train)) RequireFinite("train", *pair.train);
    } catch (const Error& error) {
      return error;
    }
    if (pair.query->size() == 0 || pair.train->size() == 0) return PairMatches();
    return std::nullopt;
  }

  std::vector<FoundMatches> Find(std::span<const DescriptorPair> pairs, const MatchOptions& options,
                                 size_t kept_bytes, const Checkpoint& checkpoint) {
    try {
      if (!lane) {
        const opencl::Tuning& trusted = TrustedTuning(device, std::array{MatchSelfTest()});
        lane.emplace(device, /*profiling=*/false).Retune(trusted);
      }
      if (!search) search.emplace(*lane);
      lane->SetCheckpoint(checkpoint);
      std::vector<FoundMatches> matches;
      for (const Search::Result& result : search->Run(pairs, options, kept_bytes)) {
        matches.push_back(KeepDistinct(result, pairs.front().query->format.type, options));
      }
      search->Forget();
      return matches;
    } catch (const cl::Error& error) {
      Recover();
      throw opencl::Translate(error, device.info().name);
    } catch (...) {
      Recover();
      throw;
    }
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
  const DescriptorPair pair = {std::make_shared<Descriptors>(query),
                               std::make_shared<Descriptors>(train)};
  PairMatches result = std::move(FindEach({&pair, 1}, options, 0, checkpoint).front());
  if (const auto* error = std::get_if<Error>(&result)) throw Error(*error);
  return std::get<FoundMatches>(std::move(result)).matches;
}

std::vector<PairMatches> Matcher::FindEach(std::span<const DescriptorPair> pairs,
                                           const MatchOptions& options, size_t kept_bytes,
                                           const Checkpoint& checkpoint) {
  Validate(options);
  const size_t most = impl_->device.tuning().match_pairs;
  std::vector<PairMatches> results(pairs.size());
  for (size_t next = 0; next < pairs.size();) {
    std::vector<DescriptorPair> batch;
    std::vector<size_t> numbers;
    for (; next < pairs.size() && batch.size() < most; ++next) {
      if (!batch.empty() && !AreAlike(batch.front(), pairs[next])) break;
      if (std::optional<PairMatches> known = impl_->Check(pairs[next])) {
        results[next] = std::move(*known);
      } else {
        batch.push_back(pairs[next]);
        numbers.push_back(next);
      }
    }
    if (batch.empty()) continue;
    std::vector<FoundMatches> found = impl_->Find(batch, options, kept_bytes, checkpoint);
    for (size_t i = 0; i < numbers.size(); ++i) results[numbers[i]] = std::move(found[i]);
  }
  return results;
}

void Matcher::SelfTest() {
  RequireRight(impl_->device.info(), MatchSelfTest().name, CheckMatching(*this));
}

size_t Matcher::device_bytes() const { return impl_->lane ? impl_->lane->device_bytes() : 0; }

void Matcher::ReleaseMemory() { impl_->search.reset(); }

}  // namespace fovea
