#include "fovea/pipeline/match_job.h"

#include <fmt/core.h>

#include <algorithm>
#include <any>
#include <utility>
#include <vector>

#include "fovea/match/matcher.h"
#include "fovea/verify/verifier.h"

namespace fovea::server {
namespace {

// On a GPU and on a CPU alike, SIFT spends on a pixel about what these comparisons take.
constexpr uint64_t kComparisonsPerPixel = 100;
constexpr double kComparisonBytes = 128;

// A lane keeps the sets that it has seen, in this part of its memory.
constexpr size_t kSetsShare = 4;
constexpr size_t kMostKeptBytes = size_t{1} << 30;

// A trial of RANSAC solves for a model, and then scores up to this many matches.
constexpr double kPixelsPerTrial = 10;
constexpr size_t kMostScoredMatches = 2048;
constexpr double kScoresPerPixel = 200;

using Tasks = std::span<const std::shared_ptr<const pool::Task>>;

// The pairs of a batch are matched together, and then verified together.
class MatchTask final : public pool::Task {
 public:
  explicit MatchTask(Pair pair)
      : pair_(std::move(pair)),
        sets_{{pair_.query, &pair_.query->descriptors}, {pair_.train, &pair_.train->descriptors}} {
    // These kernels take longer to build than all the others, and many servers never verify.
    if (pair_.verify)
      warm_up = [](pool::Workspace& workspace) { workspace.Get<Verifier>().SelfTest(); };
  }

  std::string_view kind() const override { return pair_.verify ? "verify" : "match"; }

  bool CanRunWith(const Task& other) const override {
    const auto* const like = dynamic_cast<const MatchTask*>(&other);
    return like != nullptr && AreAlike(sets_, like->sets_) &&
           pair_.options == like->pair_.options && pair_.verify == like->pair_.verify;
  }
  size_t MostTogether(const opencl::Tuning& tuning) const override {
    return pair_.verify ? tuning.verify_pairs : tuning.match_pairs;
  }

  std::vector<pool::Result> Run(Tasks batch, pool::Workspace& workspace) const override {
    std::vector<pool::Result> results = FindMatches(batch, workspace);
    if (pair_.verify) Verify(batch, *pair_.verify, workspace, results);
    return results;
  }

 private:
  static const MatchTask& Of(const std::shared_ptr<const Task>& task) {
    return static_cast<const MatchTask&>(*task);
  }

  std::vector<pool::Result> FindMatches(Tasks batch, pool::Workspace& workspace) const {
    std::vector<DescriptorPair> pairs(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) pairs[i] = Of(batch[i]).sets_;
    const size_t kept_bytes = std::min(kMostKeptBytes, workspace.share_bytes / kSetsShare);
    std::vector<pool::Result> results;
    for (PairMatches& result : workspace.Get<Matcher>().FindEach(pairs, pair_.options, kept_bytes,
                                                                 workspace.checkpoint)) {
      if (auto* const found = std::get_if<FoundMatches>(&result)) {
        results.push_back({PairResult{std::move(found->matches), std::move(found->seconds),
                                      pair_.options, pair_.verify}});
      } else {
        results.push_back({.error = std::get<Error>(result)});
      }
    }
    return results;
  }

  static void Verify(Tasks batch, const VerifyOptions& options, pool::Workspace& workspace,
                     std::vector<pool::Result>& results) {
    std::vector<MatchedPair> pairs;
    std::vector<pool::Result*> matched;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (results[i].error) continue;
      const Pair& pair = Of(batch[i]).pair_;
      pairs.push_back({pair.query->view, pair.train->view,
                       std::any_cast<PairResult&>(results[i].value).matches});
      matched.push_back(&results[i]);
    }
    std::vector<PairGeometry> found =
        workspace.Get<Verifier>().VerifyEach(pairs, options, workspace.checkpoint);
    for (size_t i = 0; i < found.size(); ++i) {
      if (auto* const geometry = std::get_if<TwoViewGeometry>(&found[i])) {
        std::any_cast<PairResult&>(matched[i]->value).geometry = std::move(*geometry);
      } else {
        *matched[i] = {.error = std::get<Error>(found[i])};
      }
    }
  }

  Pair pair_;
  DescriptorPair sets_;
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

// The most that verifying so many matches can be, in weighted pixels.
double WorkOf(size_t matches, const VerifyOptions& options) {
  if (matches < options.min_inliers) return 0;
  const double models = options.model == GeometryModel::kAuto ? 3 : 1;
  const auto scored = static_cast<double>(std::min(matches, kMostScoredMatches));
  return models * (options.max_trials * (kPixelsPerTrial + scored / kScoresPerPixel) +
                   static_cast<double>(matches) / kScoresPerPixel);
}

class MatchJob final : public Job {
 public:
  MatchJob(Origin origin, std::string id, Pair pair)
      : Job(std::move(origin), std::move(id)),
        durations_(pair.verify ? stages().verifying : stages().matching) {
    const Descriptors& query = pair.query->descriptors;
    const Descriptors& train = pair.train->descriptors;
    Validate(query, train);
    matching_work_ = WorkOf(query, train, stages().limits);
    const MatchMemory memory = EstimateMemory(query, train);
    pool::Cost cost = {memory.host_bytes, memory.device_bytes, matching_work_};
    if (pair.verify) {
      const size_t matches =
          pair.options.mutual ? std::min(query.size(), train.size()) : query.size();
      cost.host_bytes += Verifier::HostBytes(matches);
      cost.device_bytes += Verifier::DeviceBytes(matches);
      cost.work += WorkOf(matches, *pair.verify);
    }
    cost.time = durations_.Predict(cost.work);
    const Admission& admission = stages().admission;
    constexpr std::string_view kCure = "match fewer descriptors";
    RequireMemory("the pair", "host", cost.host_bytes,
                  admission.work_bytes() - admission.set_bytes(), kCure);
    RequireMemory("the pair", "device", cost.device_bytes,
                  stages().pool.largest_member().budget_bytes, kCure);
    SetCost(cost);
    task_ = std::make_shared<MatchTask>(std::move(pair));
  }

 private:
  void Run() override { Submit(std::move(task_)); }

  size_t TakeResult(pool::Completion& completion) override {
    PairResult& pair = outcome().pair;
    pair = std::any_cast<PairResult>(std::move(completion.result.value));
    // Pairs that had nothing to verify must not make verifying look quick.
    durations_.Observe(
        matching_work_ + (pair.verify ? WorkOf(pair.matches.size(), *pair.verify) : 0),
        completion.compute);
    return pair.matches.capacity() * sizeof(Match) + pair.seconds.capacity() * sizeof(Neighbour) +
           pair.geometry.inliers.capacity();
  }

  DurationEstimator& durations_;
  double matching_work_ = 0;
  std::shared_ptr<MatchTask> task_;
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
