// The kind of the descriptors in a tool's project, by the names of DescriptorKind. Our exports
// record it for each image. In other files it is told from the values, as far as they show it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "fovea/core/matches.h"
#include "fovea/export/hdf5_file.h"
#include "fovea/export/output.h"
#include "fovea/export/sqlite.h"
#include "fovea/files/npz.h"

namespace fovea::exports {

struct StoredKind {
  std::string name;       // Empty if it cannot be told.
  bool is_guess = false;  // A guess has no variants, such as "(affine)": the values hide them.

  // Whether the two are known to differ.
  bool Contradicts(const StoredKind& other) const;
};

// "SIFT", "RootSIFT", "SURF", "extended SURF" or "neither SIFT nor SURF". Floats whose length is
// not 1 are "unscaled". It takes a few dozen descriptors to tell SIFT from RootSIFT.
StoredKind GuessKind(const Descriptors& descriptors);

// Each gives what is recorded for one image, or else the guess.
StoredKind KindInColmap(const Sqlite& database, int64_t image_id);
StoredKind KindInHloc(const Hdf5File& file, const std::string& image);
StoredKind KindInOpenSfm(const files::NpzReader& file);
// From as much of a text file's start or end as is at hand.
StoredKind KindInColmapText(std::string_view text);

// What ends a text file. COLMAP reads only as many lines as the first one says.
std::string ColmapTextRecord(const Features& features);

// Throws OutputError if `found` in `place` contradicts the kind that is to be added, and warns if
// it leaves that in doubt. Returns whether `found` said anything.
bool RequireKind(const StoredKind& found, const std::filesystem::path& place,
                 const Settings& settings);

}  // namespace fovea::exports
