// Chooses which pairs of a collection's images to match. A pair names its images by their places in
// the collection, the smaller first, and is chosen once. `neighbours` is at least 1, or unset for
// the method's default.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fovea/client/set_pair.h"
#include "fovea/core/matches.h"

namespace fovea::pairing {

using client::SetPair;

// All images * (images - 1) / 2 pairs, in square blocks of up to a million.
client::PairSource Exhaustive(size_t images);

// Each image with the next `neighbours` by name, where frame2 comes before frame10. The default is
// COLMAP's: the next 10, and those 16, 32 and so on to 512 places ahead.
std::vector<SetPair> Sequential(std::span<const std::string> names,
                                std::optional<size_t> neighbours = {});

struct Position {
  double latitude_deg = 0;
  double longitude_deg = 0;
};

struct SpatialPairs {
  std::vector<SetPair> pairs;
  // Images that were paired with their neighbours by name instead, on both sides. Tell the user.
  std::vector<size_t> without_position;
  std::vector<size_t> out_of_reach;  // No other image is within kSpatialReachM.
};

inline constexpr double kSpatialReachM = 100;

// Each image with its `neighbours` nearest within kSpatialReachM, whatever their altitude. The
// default is COLMAP's 50. There is a position, or none, for each name.
SpatialPairs Spatial(std::span<const std::string> names,
                     std::span<const std::optional<Position>> positions,
                     std::optional<size_t> neighbours = {});

// Gives an image's descriptors to `use`, and need keep them only until that returns. It is called
// on several threads at once, and perhaps twice for an image.
using DescriptorSource =
    std::function<void(size_t image, const std::function<void(const Descriptors&)>& use)>;

struct SimilarPairs {
  struct Failure {
    size_t image = 0;
    std::string message;
  };

  std::vector<SetPair> pairs;
  // Images that are in no pair, because the source threw or their descriptors are of another kind
  // than most.
  std::vector<Failure> failures;
};

// Each image with the `neighbours` that look most like it, by a vocabulary that is learnt from the
// collection itself. The same collection always gives the same pairs.
SimilarPairs Similar(size_t images, const DescriptorSource& source,
                     std::optional<size_t> neighbours = {});

struct ListedPairs {
  std::vector<SetPair> pairs;
  std::vector<std::string> errors;  // "FILE:LINE: cause", for each bad line.
};

// Reads a list in hloc's form, with two names on each line. Throws as ReadListFile does.
ListedPairs ReadPairList(const std::filesystem::path& file, std::span<const std::string> names);

}  // namespace fovea::pairing
