#include "fovea/cli/pair_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "fovea/cli/usage_error.h"
#include "fovea/client/request.h"
#include "fovea/export/exif.h"
#include "fovea/pairing/pairing.h"

namespace fovea::cli {
namespace {

namespace fs = std::filesystem;
using pairing::Position;
using pairing::SetPair;

std::optional<Position> PositionInExif(const fs::path& file) {
  if (!fs::is_regular_file(file)) return std::nullopt;
  const auto position = exports::ReadExif(client::ReadImage(file).data()).position;
  if (!position) return std::nullopt;
  return Position{(*position)[0], (*position)[1]};
}

class Chooser {
 public:
  Chooser(const PairingFlags& flags, const project::Project& project,
          const project::Collection& collection, Console& console)
      : flags_(flags), project_(project), collection_(collection), console_(console) {}

  ChosenPairs Choose() && {
    if (!flags_.list.empty()) {
      AddListed();
    } else if (flags_.method == "sequential") {
      Add(pairing::Sequential(names_, flags_.neighbours));
    } else if (flags_.method == "spatial") {
      AddSpatial();
    } else if (flags_.method == "similar") {
      AddSimilar();
    } else {
      const client::PairSource source = pairing::Exhaustive(names_.size());
      while (const std::optional<std::vector<SetPair>> part = source()) Add(*part);
    }
    return std::move(chosen_);
  }

 private:
  void Add(const std::vector<SetPair>& pairs) {
    for (const auto [a, b] : pairs) chosen_.pairs.Insert(a, b);
  }

  void Fail(std::string_view message) {
    console_.Error(message);
    chosen_.is_whole = false;
  }

  void AddListed() {
    const pairing::ListedPairs listed = pairing::ReadPairList(flags_.list, names_);
    for (const std::string& error : listed.errors) Fail(error);
    Add(listed.pairs);
  }

  void AddSpatial() {
    std::vector<std::optional<Position>> positions(names_.size());
    for (size_t image = 0; image < names_.size(); ++image) {
      if (!collection_[image].error.empty()) continue;
      positions[image] = project_.PositionOf(image);
      if (positions[image] || flags_.images.empty()) continue;
      positions[image] = PositionInExif(flags_.images / names_[image]);
    }
    if (std::ranges::none_of(positions, &std::optional<Position>::has_value)) {
      throw std::runtime_error(
          flags_.images.empty()
              ? "the project has no positions; name the photographs' folder with --images, or "
                "choose another --pairing"
              : fmt::format("{} has no photograph of the project with a GPS position; choose "
                            "another --pairing",
                            flags_.images.string()));
    }
    const pairing::SpatialPairs spatial = pairing::Spatial(names_, positions, flags_.neighbours);
    for (const size_t image : spatial.without_position) {
      if (!collection_[image].error.empty()) continue;
      console_.Warn(fmt::format("{}: it has no position, so it is paired by name", names_[image]));
    }
    for (const size_t image : spatial.out_of_reach) {
      console_.Warn(
          fmt::format("{}: no other image is within {} m", names_[image], pairing::kSpatialReachM));
    }
    Add(spatial.pairs);
  }

  void AddSimilar() {
    const auto source = [&](size_t image, const std::function<void(const Descriptors&)>& use) {
      if (!collection_[image].error.empty()) throw std::runtime_error(collection_[image].error);
      const project::ImageFeatures features = project_.Load(image);
      use({features.descriptors, features.format, features.kind});
    };
    const pairing::SimilarPairs similar =
        pairing::Similar(names_.size(), source, flags_.neighbours);
    for (const auto& [image, message] : similar.failures) {
      if (collection_[image].feature_count > 0) Fail(fmt::format("{}: {}", names_[image], message));
    }
    Add(similar.pairs);
  }

  const PairingFlags& flags_;
  const project::Project& project_;
  const project::Collection& collection_;
  Console& console_;
  const std::vector<std::string>& names_ = project_.names();
  ChosenPairs chosen_;
};

}  // namespace

void Validate(const PairingFlags& flags) {
  const std::string& method = flags.method;
  if (method != "exhaustive" && method != "sequential" && method != "spatial" &&
      method != "similar") {
    throw UsageError(fmt::format(
        "--pairing takes exhaustive, sequential, spatial or similar, not \"{}\"", method));
  }
  if (flags.neighbours && method == "exhaustive") {
    throw UsageError("--neighbours needs --pairing sequential, spatial or similar");
  }
  if (!flags.images.empty() && method != "spatial") {
    throw UsageError("--images is only for --pairing spatial");
  }
}

ChosenPairs ChoosePairs(const PairingFlags& flags, const project::Project& project,
                        const project::Collection& collection, Console& console) {
  return Chooser(flags, project, collection, console).Choose();
}

}  // namespace fovea::cli
