#include "fovea/cli/match_all.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include "fovea/cli/interruption.h"
#include "fovea/cli/match_summary.h"
#include "fovea/cli/usage_error.h"
#include "fovea/project/connections.h"
#include "fovea/project/wide_angles.h"
#include "fovea/project/writer.h"

namespace fovea::cli {
namespace {

using client::SetPair;
using project::Collection;
using project::PairSet;
using project::Rules;
using Clock = std::chrono::steady_clock;

constexpr auto kProgressInterval = std::chrono::milliseconds(100);
constexpr size_t kMostCausesShown = 100;

void StopIfInterrupted() {
  if (CaughtSignal() != 0) throw Error(Reason::kCancelled, "interrupted");
}

Rules RulesFor(const project::Project& project, const MatchAllArguments& arguments) {
  Rules rules = project.DefaultRules();
  rules.match.MergeFrom(arguments.options.match);
  if (!rules.match.mutual()) rules.match.set_two_way_ratio(false);
  if (arguments.options.verify) {
    rules.verify->MergeFrom(*arguments.options.verify);
  } else if (project.StoresUnverified()) {
    rules.verify.reset();
  } else {
    throw UsageError("this format holds only verified matches, so --verify none does not apply");
  }
  return rules;
}

// One run, from the pairs that are wanted to the last commit. The client loads and matches, this
// thread takes its outcomes, and the writer stores them.
class Matching {
 public:
  Matching(const MatchAllArguments& arguments, project::Project& project, const Rules& rules,
           const Collection& collection, Console& console)
      : arguments_(arguments),
        project_(project),
        rules_(rules),
        collection_(collection),
        console_(console) {}

  // Throws if what was matched may be lost, or if nothing was.
  void Run(PairSet wanted) {
    SetAsideStored(wanted);
    tally_.total = wanted.size();
    writer_.emplace(project_, rules_);
    try {
      Match(wanted);
    } catch (const std::exception& error) {
      writer_->Close();
      if (CaughtSignal() == 0 && tally_.matched == 0) throw;
      if (CaughtSignal() == 0) console_.Error(error.what());
    }
    writer_->Close();
    console_.HideProgress();
    if (tally_.left() == 0) project_.Finish();
    if (const std::string cure = project_.HowToVerify(); unverified_ > 0 && !cure.empty()) {
      console_.Warn(fmt::format("{} left unverified; {}", Count(unverified_, "pair"), cure));
    }
  }

  const PairTally& tally() const { return tally_; }
  std::vector<std::vector<size_t>> Groups() { return connections_.Groups(); }

 private:
  void Connect(size_t a, size_t b, size_t kept) {
    if (kept >= project::FewestInliers(rules_)) connections_.Join(a, b);
  }

  // Takes the pairs that are done out of `wanted`, and puts in those of ours whose features have
  // changed.
  void SetAsideStored(PairSet& wanted) {
    PairSet outdated;
    project_.Review([&](const project::StoredPair& pair) {
      const auto [a, b, stamp, is_verified, kept] = pair;
      if (stamp && collection_[a].error.empty() && collection_[b].error.empty()) {
        if (stamp != collection_.StampOf(a, b)) {
          outdated.Insert(a, b);
          return false;
        }
        if (!is_verified && rules_.verify && wanted.Contains(a, b)) return false;
      }
      if (wanted.Erase(a, b)) ++tally_.skipped;
      if (!is_verified && kept > 0) ++unverified_;
      Connect(a, b, kept);
      return true;
    });
    if (outdated.size() > 0) {
      console_.Warn(fmt::format("features have been extracted again, so {} must be matched again",
                                Count(outdated.size(), "pair")));
    }
    while (outdated.size() > 0) {
      for (const auto [a, b] : outdated.TakePart()) wanted.Insert(a, b);
    }
  }

  void Match(PairSet& pairs) {
    const auto next_part = [&]() -> std::optional<std::vector<SetPair>> {
      while (pairs.size() > 0) {
        std::vector<SetPair> part;
        for (auto [a, b] : pairs.TakePart()) {
          if (!project_.Precedes(a, b)) std::swap(a, b);
          if (NeedsServer(a, b)) part.push_back({a, b});
        }
        if (!part.empty()) return part;
      }
      return std::nullopt;
    };
    std::optional<std::vector<SetPair>> first = next_part();
    if (!first) return;
    ServerChoice server = arguments_.server;
    server.settings.retry.on_retry = [](const Error&, auto) { StopIfInterrupted(); };
    const Session session(server, console_);
    session.client().GetCapabilities();
    CatchSignals();
    start_ = Clock::now();
    session.client().MatchCollection(
        [this](size_t image) { return LoadSet(image); },
        [&] { return first ? std::exchange(first, {}) : next_part(); },
        [this](client::MatchOutcome outcome) { Take(std::move(outcome)); }, rules_);
  }

  // Deals with the pair here if it does not.
  bool NeedsServer(size_t a, size_t b) {
    const Collection::Image& first = collection_[a];
    const Collection::Image& second = collection_[b];
    if (!first.error.empty() || !second.error.empty()) {
      ++tally_.failed;  // The image has been reported.
    } else if (first.feature_count == 0 || second.feature_count == 0) {
      Store(a, b, {}, rules_.verify ? std::optional(TwoViewGeometry()) : std::nullopt);
    } else if (!AreOfOneKind(first, second)) {
      const std::string kind_a = DescribeKind(first);
      const std::string kind_b = DescribeKind(second);
      Fail(std::min(kind_a, kind_b) + std::max(kind_a, kind_b),
           fmt::format("the descriptors of {} ({}) cannot be matched with those of {} ({}), nor "
                       "any others of these two kinds; extract all with the same flags",
                       names_[a], kind_a, names_[b], kind_b));
    } else {
      return true;
    }
    return false;
  }

  client::MatchSet LoadSet(size_t image) const {
    const auto features = std::make_shared<project::ImageFeatures>(collection_.Load(image));
    return {{features->descriptors, features->format, features->kind},
            {features->keypoints, CameraOf(*features)},
            features};
  }

  void Take(client::MatchOutcome outcome) {
    const auto [a, b] = outcome.pair;
    if (outcome.error) {
      const char* cause = outcome.error->what();
      Fail(cause, fmt::format("{} and {}: {}", names_[a], names_[b], cause));
    } else {
      tally_.devices.insert(outcome.result.header.device());
      Store(a, b, std::move(outcome.result.matches), std::move(outcome.result.geometry));
    }
    StopIfInterrupted();
    if (const Clock::time_point now = Clock::now(); !arguments_.quiet && now >= next_progress_) {
      next_progress_ = now + kProgressInterval;
      console_.ShowProgress(tally_.total - tally_.left(), tally_.total, now - start_, "pairs");
    }
  }

  void Store(size_t a, size_t b, std::vector<fovea::Match> matches,
             std::optional<TwoViewGeometry> geometry) {
    project::MatchedPair pair = {a, b, collection_.StampOf(a, b), std::move(matches),
                                 std::move(geometry)};
    if (pair.geometry && (collection_[a].lens_is_wide || collection_[b].lens_is_wide)) {
      judge_.Judge(pair, *rules_.verify);
    }
    const size_t kept = pair.geometry ? pair.geometry->inlier_count() : pair.matches.size();
    Connect(a, b, kept);
    ++tally_.matched;
    (pair.geometry ? tally_.inliers : tally_.unverified_matches) += kept;
    if (kept > 0) ++(pair.geometry ? tally_.verified : unverified_);
    writer_->Add(std::move(pair));
  }

  // A million pairs may fail of one cause.
  void Fail(const std::string& cause, std::string_view message) {
    ++tally_.failed;
    if (causes_.size() < kMostCausesShown && causes_.insert(cause).second) console_.Error(message);
  }

  const MatchAllArguments& arguments_;
  project::Project& project_;
  const Rules& rules_;
  const Collection& collection_;
  Console& console_;
  const std::vector<std::string>& names_ = project_.names();
  project::Connections connections_{names_.size()};
  PairTally tally_;
  project::WideAngleJudge judge_{project_};
  size_t unverified_ = 0;  // Pairs with matches, new or stored.
  std::set<std::string> causes_;
  std::optional<project::Writer> writer_;
  Clock::time_point start_;
  Clock::time_point next_progress_;
};

// Returns whether there were none.
bool ReportBadImages(const Collection& collection, std::span<const std::string> names,
                     Console& console) {
  bool all_good = true;
  for (size_t image = 0; image < collection.size(); ++image) {
    if (collection[image].error.empty()) continue;
    console.Error(fmt::format("{}: {}", names[image], collection[image].error));
    all_good = false;
  }
  return all_good;
}

void WarnOfGuessedLenses(const Collection& collection, std::span<const std::string> names,
                         Console& console) {
  std::vector<size_t> images;
  for (size_t image = 0; image < collection.size(); ++image) {
    if (collection[image].lens_is_wide && !collection[image].focal_is_known)
      images.push_back(image);
  }
  if (images.empty()) return;
  console.Warn(fmt::format(
      "the wide-angle lens of {}, such as {}, has a guessed focal length, so true matches far from "
      "the centre may be lost; give the project the camera's parameters",
      Count(images.size(), "image"), names[images[0]]));
}

}  // namespace

int MatchAll(const MatchAllArguments& arguments, Console& console) {
  const Clock::time_point start = Clock::now();
  Validate(arguments.pairing);
  const std::unique_ptr<project::Project> project =
      project::Open(arguments.folder, arguments.format);
  const std::vector<std::string>& names = project->names();
  const Rules rules = RulesFor(*project, arguments);
  if (names.empty()) throw std::runtime_error(arguments.folder.string() + " holds no features");
  if (const std::string caveat = project->Caveat(); !caveat.empty()) console.Warn(caveat);

  const Collection collection(*project, rules, [&](size_t done) {
    if (!arguments.quiet) console.ShowProgress(done, names.size(), Clock::now() - start);
  });
  console.HideProgress();
  const bool images_are_good = ReportBadImages(collection, names, console);
  if (rules.verify) WarnOfGuessedLenses(collection, names, console);
  ChosenPairs chosen = ChoosePairs(arguments.pairing, *project, collection, console);

  Matching matching(arguments, *project, rules, collection, console);
  matching.Run(std::move(chosen.pairs));
  const PairTally& tally = matching.tally();
  if (!arguments.quiet) {
    fmt::print("{}{}", Summarize(tally, names.size(), project->Destination(), Clock::now() - start),
               tally.left() == 0 ? DescribeConnections(matching.Groups(), names) : "");
    std::ignore = std::fflush(stdout);  // A signal may end the process next.
  }
  return images_are_good && chosen.is_whole && tally.matched == tally.total ? 0 : kExitFailure;
}

}  // namespace fovea::cli
