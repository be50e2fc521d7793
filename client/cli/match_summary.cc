#include "fovea/cli/match_summary.h"

#include <fmt/format.h>

namespace fovea::cli {

std::string Summarize(const PairTally& tally, size_t images,
                      const std::filesystem::path& destination, Seconds elapsed) {
  std::string text =
      fmt::format("Matched {} of {} into {} in {:.2f} s", Count(tally.matched, "pair"),
                  Count(images, "image"), Printable(destination.string()), elapsed.count());
  if (!tally.devices.empty()) {
    text += Printable(fmt::format(" on {}", fmt::join(tally.devices, ", ")));
  }
  const auto mention = [&](size_t count, std::string_view noun, std::string_view what) {
    if (count > 0) text += fmt::format("; {} {}", Count(count, noun), what);
  };
  mention(tally.verified, "pair", "verified, with " + Count(tally.inliers, "inlier"));
  mention(tally.unverified_matches, "match", "not verified");
  mention(tally.skipped, "pair", "done before");
  mention(tally.failed, "pair", "failed");
  mention(tally.left(), "pair", "not done (the same command resumes)");
  return text + ".\n";
}

std::string DescribeConnections(std::span<const std::vector<size_t>> groups,
                                std::span<const std::string> names) {
  if (groups.size() == 1) return names.size() > 1 ? "All the images are connected.\n" : "";
  const auto list = [&](std::span<const size_t> images) {
    std::string listed;
    for (const size_t image : images) listed += (listed.empty() ? "" : ", ") + names[image];
    return Printable(listed);
  };
  std::string text;
  std::vector<size_t> alone;
  for (const std::vector<size_t>& group : groups) {
    if (group.size() == 1) {
      alone.push_back(group[0]);
    } else if (text.empty()) {
      text = fmt::format("The largest connected group has {}.\n", Count(group.size(), "image"));
    } else {
      text += fmt::format("Connected only to each other: {}\n", list(group));
    }
  }
  if (!alone.empty()) text += fmt::format("Connected to no other image: {}\n", list(alone));
  return text;
}

}  // namespace fovea::cli
