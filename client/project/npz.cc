// Our own feature files. Each commit adds a file of many pairs to the folder `matches`.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "fovea/client/feature_file.h"
#include "fovea/export/folders.h"
#include "fovea/files/npz.h"
#include "fovea/project/files.h"
#include "fovea/project/match_part.h"
#include "fovea/project/project.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;

// Of "matches/part-000012".
std::optional<size_t> PartNumber(std::string_view name) {
  constexpr std::string_view kPrefix = "matches/part-";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  size_t number = 0;
  const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), number);
  return error == std::errc() && end == name.end() ? std::optional(number) : std::nullopt;
}

// Such as a file from `fovea match`. One that is damaged is for Load to report.
bool HoldsSomethingElse(const fs::path& file) {
  try {
    const files::NpzReader npz(file);
    return !npz.Has("keypoints") && !npz.Has("descriptors");
  } catch (const Error&) {
    return false;
  }
}

class NpzFiles final : public Project {
 public:
  explicit NpzFiles(const fs::path& folder)
      : claim_(exports::ClaimFolder(folder)), folder_(folder) {
    for (std::string& name : NamesEndingIn(folder, ".npz")) {
      if (const std::optional<size_t> number = PartNumber(name)) {
        next_part_ = std::max(next_part_, *number + 1);
        if (exports::IsWritten(FileOf(name))) parts_.push_back(FileOf(name));
      } else if (!HoldsSomethingElse(FileOf(name))) {
        names_.push_back(std::move(name));
      }
    }
  }

  fs::path Destination() const override { return folder_ / "matches"; }

  ImageFeatures Load(size_t image) const override {
    RequireUtf8(names_[image]);
    const client::Result result = client::ReadFeatureFile(FileOf(names_[image]));
    const Features& read = result.features;
    if (read.descriptor_format.length == 0) {
      throw std::runtime_error("it has no descriptors; extract it without --detect-only");
    }
    ImageFeatures features = {.kind = read.descriptor_kind,
                              .format = read.descriptor_format,
                              .descriptors = {read.descriptors.begin(), read.descriptors.end()},
                              .size = {static_cast<int>(result.header.width()),
                                       static_cast<int>(result.header.height())}};
    for (const Keypoint& keypoint : read.keypoints) {
      features.keypoints.push_back({keypoint.x, keypoint.y});
    }
    return features;
  }

  void Review(const Reviewer& keep) override {
    for (const fs::path& file : parts_) {
      const MatchPartIndex index = ReadMatchPartIndex(file);
      std::vector<std::optional<size_t>> places;
      places.reserve(index.names.size());
      for (const std::string& name : index.names) places.push_back(Find(name));
      std::vector<size_t> staying;
      for (size_t i = 0; i < index.pairs.size(); ++i) {
        StoredPair pair = index.pairs[i];
        if (places[pair.first] && places[pair.second]) {
          pair.first = *places[pair.first];
          pair.second = *places[pair.second];
          if (!keep(pair)) continue;
        }
        staying.push_back(i);
      }
      if (staying.size() < index.pairs.size()) KeepOnly(staying, file);
    }
  }

  void Add(std::vector<MatchedPair> pairs, const Rules& rules) override {
    metadata_ = MetadataOf(rules);
    for (MatchedPair& pair : pairs) {
      pending_bytes_ += sizeof(pair) + pair.matches.size() * sizeof(Match);
      pending_.push_back(std::move(pair));
    }
    if (pending_bytes_ > kMaxPendingBytes) Commit();
  }

  void Commit() override {
    if (pending_.empty()) return;
    std::ranges::sort(pending_, {},
                      [](const auto& pair) { return std::tie(pair.first, pair.second); });
    exports::CreateFolder(Destination());
    WriteMatchPart(Destination() / fmt::format("part-{:06}.npz", next_part_++), names_, pending_,
                   metadata_);
    pending_.clear();
    pending_bytes_ = 0;
  }

 private:
  fs::path FileOf(const std::string& name) const { return folder_ / (name + ".npz"); }

  static void KeepOnly(std::span<const size_t> staying, const fs::path& file) {
    if (staying.empty()) {
      fs::remove(file);
      return;
    }
    MatchPart part = ReadMatchPart(file);
    std::vector<MatchedPair> pairs;
    for (const size_t i : staying) pairs.push_back(std::move(part.pairs.at(i)));
    WriteMatchPart(file, part.names, pairs, part.metadata);
  }

  files::UniqueFd claim_;
  fs::path folder_;
  std::vector<fs::path> parts_;
  size_t next_part_ = 1;
  std::vector<MatchedPair> pending_;
  size_t pending_bytes_ = 0;
  std::string metadata_;
};

}  // namespace

std::unique_ptr<Project> OpenNpzFiles(const fs::path& folder) {
  return std::make_unique<NpzFiles>(folder);
}

}  // namespace fovea::project
