// hloc's files of matches and of pairs. A program that dies while writing can spoil a whole HDF5
// file, so pairs go into a hidden copy, which takes the file's place at each commit.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <unordered_map>

#include "fovea/export/folders.h"
#include "fovea/export/hdf5_file.h"
#include "fovea/files/atomic_file.h"
#include "fovea/files/metadata.h"
#include "fovea/project/files.h"
#include "fovea/project/pair_set.h"
#include "fovea/project/project.h"

namespace fovea::project {
namespace {

namespace fs = std::filesystem;
using exports::Hdf5File;

// Attributes of our pairs' groups.
constexpr const char* kStamp = "fovea_stamp";
constexpr const char* kVerified = "fovea_verified";

// An image's name in the file of matches.
std::string KeyOf(std::string name) {
  std::ranges::replace(name, '/', '-');
  return name;
}

fs::path FeatureFileIn(const fs::path& folder) {
  const std::vector<fs::path> files = HlocFeatureFiles(folder);
  if (files.size() == 1) return files[0];
  throw std::runtime_error(
      fmt::format("{} has {} files of hloc's features; link the one to match as features.h5",
                  folder.string(), files.size()));
}

// hloc has a column for each keypoint. A few are turned at a time, to stay in the cache.
std::vector<std::byte> RowsOf(std::span<const float> columns, size_t length, size_t count) {
  constexpr size_t kAtOnce = 16;
  std::vector<std::byte> bytes(columns.size_bytes());
  auto* rows = reinterpret_cast<float*>(bytes.data());
  for (size_t first = 0; first < count; first += kAtOnce) {
    for (size_t i = 0; i < length; ++i) {
      for (size_t row = first; row < std::min(first + kAtOnce, count); ++row) {
        rows[row * length + i] = columns[i * count + row];
      }
    }
  }
  return bytes;
}

class HlocFiles final : public Project {
 public:
  explicit HlocFiles(const fs::path& folder)
      : claim_(exports::ClaimFolder(folder)),
        features_(FeatureFileIn(folder), Hdf5File::Mode::kRead),
        file_(fs::weakly_canonical(folder / "matches.h5")),
        copy_file_(file_.parent_path() / fmt::format(".{}.partial", file_.filename().string())),
        shown_file_(folder / "matches.h5"),
        pairs_file_(fs::weakly_canonical(folder / "pairs.txt")) {
    for (const fs::path dataset : features_.Datasets()) {
      if (dataset.filename() == "keypoints") names_.push_back(dataset.parent_path());
    }
    std::ranges::sort(names_);
    for (size_t image = 0; image < names_.size(); ++image) {
      // A name that needs no change keeps its key.
      const auto [entry, is_new] = places_.emplace(KeyOf(names_[image]), image);
      if (entry->first == names_[image]) entry->second = image;
    }
    if (fs::is_directory(file_) || exports::IsWritten(file_)) {
      original_.emplace(file_, Hdf5File::Mode::kRead);
    }
  }

  ~HlocFiles() override {
    copy_.reset();
    std::error_code ignored;
    fs::remove(copy_file_, ignored);
  }

  Rules DefaultRules() const override {
    Rules rules = CommonRules();
    rules.verify->set_max_trials(20'000);
    return rules;
  }

  fs::path Destination() const override { return shown_file_; }

  ImageFeatures Load(size_t image) const override {
    RequireUsableName(image);
    const std::string group = names_[image] + '/';
    std::unique_lock lock(mutex_);
    if (!features_.Has(group + "descriptors")) throw std::runtime_error("it has no descriptors");
    const Hdf5File::Shape points = features_.ShapeOf(group + "keypoints");
    const Hdf5File::Shape shape = features_.ShapeOf(group + "descriptors");
    if (points.size() != 2 || points[1] != 2 || shape.size() != 2) {
      throw std::runtime_error(
          fmt::format("its keypoints are {} and its descriptors {}; they must be N x 2 and D x N",
                      fmt::join(points, " x "), fmt::join(shape, " x ")));
    }
    ImageFeatures features = {features_.TextAttribute(group + "descriptors", files::kKindKey),
                              {DescriptorType::kFloat32, shape[0]}};
    if (features_.Has(group + "image_size")) {
      const std::vector<int32_t> size = features_.ReadIntegers(group + "image_size");
      if (size.size() == 2) features.size = {size[0], size[1]};
    }
    const std::vector<float> xy = features_.ReadFloats(group + "keypoints");
    const std::vector<float> columns = features_.ReadFloats(group + "descriptors");
    lock.unlock();
    for (size_t i = 0; i < xy.size(); i += 2) features.keypoints.push_back({xy[i], xy[i + 1]});
    features.descriptors = RowsOf(columns, shape[0], shape[1]);
    return features;
  }

  void Review(const Reviewer& keep) override {
    const std::lock_guard lock(mutex_);
    if (!original_) return;
    for (const std::string& first : original_->Children("/")) {
      if (!original_->IsGroup(first)) continue;
      for (const std::string& second : original_->Children(first)) Review(first, second, keep);
    }
  }

  void Add(std::vector<MatchedPair> pairs, const Rules& /*rules*/) override {
    for (const MatchedPair& pair : pairs) {
      const std::lock_guard lock(mutex_);
      Write(pair);
      unlisted_.Insert(pair.first, pair.second);
    }
  }

  void Commit() override {
    const std::lock_guard lock(mutex_);
    if (copy_) {
      copy_->Close();
      copy_.reset();
      // Or a power cut could leave neither the original nor the copy.
      const files::UniqueFd copy(open(copy_file_.c_str(), O_RDONLY | O_CLOEXEC));
      if (fsync(copy.get()) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + file_.string());
      }
      fs::rename(copy_file_, file_);
      original_.emplace(file_, Hdf5File::Mode::kRead);
    }
    UpdateListOfPairs();
  }

 private:
  void RequireUsableName(size_t image) const {
    const std::string& name = names_[image];
    RequireUtf8(name);
    if (name.find_first_of(" \t\n\r\f\v") != std::string::npos) {
      throw std::runtime_error("hloc's list of pairs cannot hold a name with a space; rename it");
    }
    if (const size_t owner = places_.at(KeyOf(name)); owner != image) {
      throw std::runtime_error(
          fmt::format("hloc's matches cannot tell it from {}; rename one", names_[owner]));
    }
  }

  void Review(const std::string& first_key, const std::string& second_key, const Reviewer& keep) {
    const std::string group = first_key + '/' + second_key;
    if (!original_->Has(group + "/matches0")) return;
    const std::optional<uint64_t> stamp = original_->ReadInteger(group, kStamp);
    const auto first = places_.find(first_key);
    const auto second = places_.find(second_key);
    if (first == places_.end() || second == places_.end()) {
      if (stamp) orphans_.insert(std::minmax(first_key, second_key));
      return;
    }
    const StoredPair pair = {
        first->second, second->second, stamp, original_->ReadInteger(group, kVerified) != 0,
        static_cast<size_t>(std::ranges::count_if(original_->ReadIntegers(group + "/matches0"),
                                                  [](int32_t row) { return row >= 0; }))};
    if (!keep(pair)) return Copy().Remove(group);
    if (pair.first != pair.second) unlisted_.Insert(pair.first, pair.second);
  }

  Hdf5File& Copy() {
    if (copy_) return *copy_;
    fs::remove(copy_file_);
    if (original_) fs::copy_file(file_, copy_file_);
    return copy_.emplace(copy_file_, original_ ? Hdf5File::Mode::kAdd : Hdf5File::Mode::kCreate);
  }

  uint64_t KeypointCount(size_t image) {
    const auto [entry, is_new] = keypoint_counts_.try_emplace(image);
    if (is_new) entry->second = features_.ShapeOf(names_[image] + "/keypoints").at(0);
    return entry->second;
  }

  void Write(const MatchedPair& pair) {
    std::vector<int32_t> partners(KeypointCount(pair.first), -1);
    std::vector<float> scores(partners.size());
    for (size_t i = 0; i < pair.matches.size(); ++i) {
      if (!pair.Keeps(i)) continue;
      const auto [query, train, distance] = pair.matches[i];
      partners.at(query) = train;
      // It is (1 + cosine) / 2, for descriptors of length 1.
      scores[query] = std::max(0.0F, 1 - distance * distance / 4);
    }
    const std::string group = KeyOf(names_[pair.first]) + '/' + KeyOf(names_[pair.second]);
    Hdf5File& file = Copy();
    if (file.Has(group)) file.Remove(group);  // It has no matches0.
    if (KeypointCount(pair.second) > INT16_MAX) {
      file.Write(group + "/matches0", partners);
    } else {
      file.Write(group + "/matches0", std::vector<int16_t>(partners.begin(), partners.end()));
    }
    file.WriteHalves(group + "/matching_scores0", scores);
    file.WriteInteger(group, kStamp, pair.stamp);
    file.WriteInteger(group, kVerified, pair.geometry ? 1 : 0);
  }

  // The list may be the user's own, so it keeps its lines, except ours for images that have gone.
  void UpdateListOfPairs() {
    if (unlisted_.size() == 0 && orphans_.empty()) return;
    files::AtomicFile list(pairs_file_);
    const auto add = [&](const std::string& line) {
      if (std::fputs((line + '\n').c_str(), list.stream()) < 0) list.Fail(errno);
    };
    std::ifstream old(pairs_file_);
    if (!old && fs::exists(pairs_file_)) list.Fail(errno);
    bool has_changed = false;
    for (std::string line; std::getline(old, line);) {
      std::string first;
      std::string second;
      std::istringstream(line) >> first >> second;
      if (orphans_.contains(std::minmax(KeyOf(first), KeyOf(second)))) {
        has_changed = true;
        continue;
      }
      if (const auto a = Find(first), b = Find(second); a && b) unlisted_.Erase(*a, *b);
      add(line);
    }
    while (unlisted_.size() > 0) {
      has_changed = true;
      for (const auto [a, b] : unlisted_.TakePart()) add(names_[a] + ' ' + names_[b]);
    }
    if (has_changed) list.Commit();
    orphans_.clear();
  }

  files::UniqueFd claim_;
  mutable std::mutex mutex_;  // For the whole of HDF5.
  Hdf5File features_;
  fs::path file_;
  fs::path copy_file_;
  fs::path shown_file_;
  fs::path pairs_file_;
  std::unordered_map<std::string, size_t> places_;  // By key.
  std::unordered_map<size_t, uint64_t> keypoint_counts_;
  std::optional<Hdf5File> original_;  // Stays open, so that nobody adds what we would then replace.
  std::optional<Hdf5File> copy_;
  PairSet unlisted_;  // Pairs with matches that the list may lack.
  std::set<std::pair<std::string, std::string>> orphans_;  // Our pairs of missing images, by key.
};

}  // namespace

std::unique_ptr<Project> OpenHlocFiles(const fs::path& folder) {
  return std::make_unique<HlocFiles>(folder);
}

}  // namespace fovea::project
