// What --pairing and the flags that go with it mean.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "fovea/cli/console.h"
#include "fovea/project/collection.h"
#include "fovea/project/pair_set.h"

namespace fovea::cli {

// As they were typed. One that was not given is empty.
struct PairingFlags {
  std::string method = "exhaustive";
  std::optional<size_t> neighbours;
  std::filesystem::path list;
  std::filesystem::path images;
};

// Throws UsageError.
void Validate(const PairingFlags& flags);

struct ChosenPairs {
  project::PairSet pairs;
  bool is_whole = true;  // Or an error has been reported.
};

ChosenPairs ChoosePairs(const PairingFlags& flags, const project::Project& project,
                        const project::Collection& collection, Console& console);

}  // namespace fovea::cli
