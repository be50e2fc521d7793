// A folder of features, to which `fovea match-all` adds matches. docs/matching.md describes each
// format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/client/match.h"
#include "fovea/core/geometry.h"
#include "fovea/core/image.h"
#include "fovea/core/matches.h"
#include "fovea/pairing/pairing.h"
#include "fovea/project/lens.h"

namespace fovea::project {

// An image's features as the project stores them, with keypoints in the tool's own frame.
struct ImageFeatures {
  std::string kind;  // Such as "RootSIFT". Empty if the project does not say.
  DescriptorFormat format;
  std::vector<std::byte> descriptors;
  std::vector<ImagePoint> keypoints;
  Size size;  // 0 if it is not known.
  Lens lens;
};

// How pairs are matched and verified. Every field that applies is set.
using Rules = client::PairOptions;

// The server's defaults, with the ratio test in both directions as in every one of these tools.
Rules CommonRules();

// How many inliers, or matches if they are not verified, show that two images overlap.
size_t FewestInliers(const Rules& rules);

// Images are given by their places among the project's names.
struct MatchedPair {
  size_t first = 0;
  size_t second = 0;
  uint64_t stamp = 0;  // Stands for the features of both images.
  std::vector<Match> matches;
  std::optional<TwoViewGeometry> geometry;

  // An inlier is kept, and so is every match that was not verified.
  bool Keeps(size_t match) const { return !geometry || geometry->inliers[match] != 0; }
  std::vector<std::array<int32_t, 2>> KeptRows() const;
};

// What is known of a pair that the project already has.
struct StoredPair {
  size_t first = 0;
  size_t second = 0;
  std::optional<uint64_t> stamp;  // Another matcher's pairs have none.
  bool is_verified = true;
  size_t kept = 0;  // Its inliers, or its matches if they were not verified.
};

// Load may be called on any threads at any time, and the rest on one thread at a time. Whenever the
// process dies, each pair is stored whole or not at all.
class Project {
 public:
  // Returns whether the pair is to stay.
  using Reviewer = std::function<bool(const StoredPair&)>;

  Project() = default;
  Project(const Project&) = delete;
  Project& operator=(const Project&) = delete;
  virtual ~Project() = default;

  // In ascending order.
  const std::vector<std::string>& names() const { return names_; }
  std::optional<size_t> Find(std::string_view name) const;

  // The tool's own.
  virtual Rules DefaultRules() const { return CommonRules(); }
  // Where the matches go.
  virtual std::filesystem::path Destination() const = 0;
  // What the user must know before the run, if anything.
  virtual std::string Caveat() const { return {}; }
  // What the user must do about pairs that are not verified, if anything.
  virtual std::string HowToVerify() const { return {}; }
  virtual bool StoresUnverified() const { return true; }
  // Whether `a` is to be the first image of its pair with `b`.
  virtual bool Precedes(size_t a, size_t b) const { return a < b; }
  virtual std::optional<pairing::Position> PositionOf(size_t /*image*/) const {
    return std::nullopt;
  }

  // Whatever it throws concerns this image alone.
  virtual ImageFeatures Load(size_t image) const = 0;

  // Shows every stored pair of the project's images, and removes those that are not to stay. It is
  // called once, before Add.
  virtual void Review(const Reviewer& keep) = 0;

  // Takes pairs that the project does not have. They may be lost until the next Commit.
  virtual void Add(std::vector<MatchedPair> pairs, const Rules& rules) = 0;
  virtual void Commit() {}
  // After the last Commit, if every pair has been tried.
  virtual void Finish() {}

 protected:
  std::vector<std::string> names_;
};

// Each throws if the folder holds no such project, or one that cannot be added to.
std::unique_ptr<Project> OpenNpzFiles(const std::filesystem::path& folder);
std::unique_ptr<Project> OpenColmapDatabase(const std::filesystem::path& folder);
std::unique_ptr<Project> OpenHlocFiles(const std::filesystem::path& folder);
std::unique_ptr<Project> OpenOpenSfmFolder(const std::filesystem::path& folder);

// `format` is npz, colmap, hloc or opensfm, or empty to tell it from what the folder holds. Throws
// Error(kInvalidOption) if it is unknown or cannot be told.
std::unique_ptr<Project> Open(const std::filesystem::path& folder, std::string_view format);

}  // namespace fovea::project
