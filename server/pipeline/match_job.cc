#include "fovea/pipeline/match_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fovea/match/matcher.h"

namespace fovea::server {
namespace {

// On a GPU and on a CPU alike, SIFT spends on a pixel about what these comparisons take.
constexpr uint64_t kComparisonsPerPixel = 100;
constexpr double kComparisonBytes = 128;

// A lane keeps the sets that it has seen, in this part of its memory.
constexpr size_t kSetsShare = 4;
constexpr size_t kMostKeptBytes = size_t{1} << 30;

struct MatchTask final : pool::Task {
  std::string_view kind() const override { return "match"; }

  bool CanRunWith(const Task& other) const override {
    const auto* const like = dynamic_cast<const MatchTask*>(&other);
    return like != nullptr && AreAlike(sets, like->sets) && options == like->options;
  }
  size_t MostTogether(const opencl::Tuning& tuning) const override { return tuning.match_pairs; }

  std::vector<pool::Result> Run(std::span<const std::shared_ptr<const Task>> batch,
                                pool::Workspace& workspace) const override {
    std::vector<DescriptorPair> pairs(batch.size());
    for (size_t i = 0; i < batch.size(); ++i)
      pairs[i] = static_cast<const MatchTask&>(*batch[i]).sets;
    const size_t kept_bytes = std::min(kMostKeptBytes, workspace.share_bytes / kSetsShare);
    std::vector<pool::Result> results;
    for (PairMatches& result :
         workspace.Get<Matcher>().FindEach(pairs, options, kept_bytes, workspace.checkpoint)) {
      auto* const error = std::get_if<Error>(&result);
      results.push_back(error != nullptr ? pool::Result{.error = *error}
                                         : pool::Result{std::get<FoundMatches>(std::move(result))});
    }
    return results;
  }

  DescriptorPair sets;
  MatchOptions options;
};

// In weighted pixels. Throws Error(kLimitExceeded) if it is too much.
double WorkOf(const Descriptors& query, const Descriptors& train, const Limits& limits) {
  const double comparisons =
      static_cast<double>(query.size()) * static_cast<double>(train.size()) *
      std::max(1.0, static_cast<double>(query.format.bytes()) / kComparisonBytes);
  if (const uint64_t most = MaxComparisons(limits); comparisons > static_cast<double>(most)) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("{} rows by {} make {:.0f} comparisons but the limit is {}; match "
                            "fewer descriptors, or raise the server's --max-weighted-pixels",
                            query.size(), train.size(), comparisons, most));
  }
  // With few rows on one side, moving the other's is most of the work.
  return comparisons / kComparisonsPerPixel +
         static_cast<double>(query.bytes.size() + train.bytes.size()) / kComparisonBytes;
}

class MatchJob final : public Job {
 public:
  MatchJob(Origin origin, std::string id, Pair pair) : Job(std::move(origin), std::move(id)) {
    Validate(*pair.query, *pair.train);
    const double work = WorkOf(*pair.query, *pair.train, stages().limits);
    const MatchMemory memory = EstimateMemory(*pair.query, *pair.train);
    const Admission& admission = stages().admission;
    constexpr std::string_view kCure = "match fewer descriptors";
    RequireMemory("the pair", "host", memory.host_bytes,
                  admission.work_bytes() - admission.set_bytes(), kCure);
    RequireMemory("the pair", "device", memory.device_bytes,
                  stages().pool.largest_member().budget_bytes, kCure);
    SetCost({memory.host_bytes, memory.device_bytes, work, stages().matching.Predict(work)});
    outcome().pair.options = pair.options;
    task_->sets = {std::move(pair.query), std::move(pair.train)};
    task_->options = pair.options;
  }

 private:
  void Run() override { Submit(std::move(task_)); }

  size_t TakeResult(pool::Completion& completion) override {
    stages().matching.Observe(cost().work, completion.compute);
    auto found = std::any_cast<FoundMatches>(std::move(completion.result.value));
    PairResult& pair = outcome().pair;
    pair.matches = std::move(found.matches);
    pair.seconds = std::move(found.seconds);
    return pair.matches.capacity() * sizeof(Match) + pair.seconds.capacity() * sizeof(Neighbour);
  }

  std::shared_ptr<MatchTask> task_ = std::make_shared<MatchTask>();
};

}  // namespace

uint64_t MaxComparisons(const Limits& limits) {
  return std::min(limits.max_weighted_pixels, UINT64_MAX / kComparisonsPerPixel) *
         kComparisonsPerPixel;
}

std::shared_ptr<Job> MakeMatchJob(Origin origin, std::string id, Pair pair) {
  return std::make_shared<MatchJob>(std::move(origin), std::move(id), std::move(pair));
}

}  // namespace fovea::server
