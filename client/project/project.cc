#include "fovea/project/project.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "fovea/core/error.h"
#include "fovea/project/files.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;

struct Format {
  std::string_view name;
  std::string_view features;  // Where they are, in words.
  bool (*is_in)(const fs::path& folder);
  std::unique_ptr<Project> (*open)(const fs::path& folder);
};

// Ours comes last, and is looked for only if no tool's is there, since a tool's folder may hold
// other .npz files.
constexpr auto kFormats = std::to_array<Format>({
    {"colmap", "database.db", [](const fs::path& in) { return fs::exists(in / "database.db"); },
     OpenColmapDatabase},
    {"hloc", "features.h5", [](const fs::path& in) { return !HlocFeatureFiles(in).empty(); },
     OpenHlocFiles},
    {"opensfm", "features/NAME.features.npz",
     [](const fs::path& in) { return !NamesEndingIn(in / "features", ".features.npz").empty(); },
     OpenOpenSfmFolder},
    {"npz", "NAME.npz", [](const fs::path& in) { return !NamesEndingIn(in, ".npz").empty(); },
     OpenNpzFiles},
});

const Format& FormatOf(const fs::path& folder) {
  const Format* found = nullptr;
  for (const Format& format : kFormats) {
    if ((found != nullptr && &format == &kFormats.back()) || !format.is_in(folder)) continue;
    if (found != nullptr) {
      throw Error(
          Reason::kInvalidOption,
          fmt::format("{} holds both {} and {}; choose with --format {} or --format {}",
                      folder.string(), found->features, format.features, found->name, format.name));
    }
    found = &format;
  }
  if (found != nullptr) return *found;
  throw std::runtime_error(fmt::format(
      "{} holds no features as npz, colmap, hloc or opensfm; give the folder that `fovea extract "
      "--output` wrote in one of those formats",
      folder.string()));
}

}  // namespace

Rules CommonRules() {
  constexpr MatchOptions kMatch;
  constexpr VerifyOptions kVerify;
  Rules rules;
  rules.match.set_ratio(kMatch.ratio);
  rules.match.set_mutual(kMatch.mutual);
  rules.match.set_max_distance(kMatch.max_distance);
  rules.match.set_two_way_ratio(true);
  v1::VerifyOptions& verify = rules.verify.emplace();
  verify.set_model(v1::GEOMETRY_MODEL_AUTO);
  verify.set_max_error(kVerify.max_error);
  verify.set_confidence(kVerify.confidence);
  verify.set_min_inliers(kVerify.min_inliers);
  verify.set_max_trials(kVerify.max_trials);
  return rules;
}

size_t FewestInliers(const Rules& rules) {
  return rules.verify ? rules.verify->min_inliers() : VerifyOptions().min_inliers;
}

std::vector<std::array<int32_t, 2>> MatchedPair::KeptRows() const {
  std::vector<std::array<int32_t, 2>> rows;
  rows.reserve(matches.size());
  for (size_t i = 0; i < matches.size(); ++i) {
    if (Keeps(i)) rows.push_back({matches[i].query, matches[i].train});
  }
  return rows;
}

std::optional<size_t> Project::Find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(names_, name, std::less());
  if (found == names_.end() || *found != name) return std::nullopt;
  return found - names_.begin();
}

std::unique_ptr<Project> Open(const fs::path& folder, std::string_view format) {
  const auto* named = std::ranges::find(kFormats, format, &Format::name);
  if (!format.empty() && named == kFormats.end()) {
    throw Error(Reason::kInvalidOption,
                fmt::format("--format takes npz, colmap, hloc or opensfm, not \"{}\"", format));
  }
  if (!fs::is_directory(folder)) {
    throw std::runtime_error(fmt::format(
        "{} is not a folder; give the one that `fovea extract --output` wrote", folder.string()));
  }
  if (format.empty()) return FormatOf(folder).open(folder);
  if (named->is_in(folder)) return named->open(folder);
  throw std::runtime_error(fmt::format("{} has no {}", folder.string(), named->features));
}

}  // namespace fovea::project
