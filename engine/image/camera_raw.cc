#include "fovea/image/camera_raw.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

using namespace std::string_view_literals;

constexpr auto kSignatures = std::to_array<Signature>({
    {8, "CR\x02", "Canon CR2"},
    {4, "ftypcrx ", "Canon CR3"},
    {6, "HEAPCCDR", "Canon CRW"},
    {0, "FUJIFILMCCD-RAW", "Fujifilm RAF"},
    {0, "\0MRM"sv, "Minolta MRW"},
    {0, "IIRO", "Olympus ORF"},
    {0, "IIRS", "Olympus ORF"},
    {0, "MMOR", "Olympus ORF"},
    {0, "IIU\0"sv, "Panasonic or Leica RW2"},
    {0, "FOVb", "Sigma X3F"},
});

constexpr uint32_t kSubfileType = 254;
constexpr uint32_t kCompression = 259;
constexpr uint32_t kPhotometric = 262;
constexpr uint32_t kMake = 271;
constexpr uint32_t kSubDirectories = 330;
constexpr uint32_t kDngVersion = 50706;

// A colour filter array, and DNG's linear raw.
constexpr auto kRawPhotometrics = std::to_array<uint32_t>({32803, 34892});
// Sony's, Epson's, Samsung's two, Nikon's, Kodak's and Pentax's.
constexpr auto kRawCompressions =
    std::to_array<uint32_t>({32767, 32769, 32770, 32772, 34713, 65000, 65535});

// libtiff will not open a directory that has no pixels, as the first of Sony's files has not.
class Directory {
 public:
  Directory(Bytes file, uint64_t offset) : file_(file), offset_(offset) {}

  uint32_t Number(uint64_t at, size_t count) const {
    return NumberAt(file_, at, count,
                    HasAt(file_, 0, "II") ? std::endian::little : std::endian::big);
  }

  uint32_t next() const { return Number(EntryAt(Number(offset_, 2)), 4); }
  bool Has(uint32_t tag) const { return Find(tag).has_value(); }

  // Of a tag that holds a short or a long, or else 0.
  uint32_t Value(uint32_t tag) const {
    const std::optional<uint64_t> entry = Find(tag);
    return entry ? Number(*entry + 8, Number(*entry + 2, 2) == 3 ? 2 : 4) : 0;
  }

  // Where the tag's values are, and how many of `bytes` each there are.
  std::pair<uint64_t, uint64_t> Values(uint32_t tag, uint64_t bytes) const {
    const std::optional<uint64_t> entry = Find(tag);
    if (!entry) return {};
    const uint64_t count = Number(*entry + 4, 4);
    return {count * bytes <= 4 ? *entry + 8 : Number(*entry + 8, 4), count};
  }

 private:
  uint64_t EntryAt(uint64_t index) const { return offset_ + 2 + 12 * index; }

  std::optional<uint64_t> Find(uint32_t tag) const {
    for (uint32_t i = 0, count = std::min(Number(offset_, 2), 512U); i < count; ++i) {
      if (Number(EntryAt(i), 2) == tag) return EntryAt(i);
    }
    return std::nullopt;
  }

  Bytes file_;
  uint64_t offset_;
};

bool HoldsSensorData(Bytes file, uint32_t first) {
  constexpr size_t kMostDirectories = 16;
  std::vector<uint32_t> offsets = {first};
  for (size_t i = 0; i < std::min(offsets.size(), kMostDirectories); ++i) {
    const Directory directory(file, offsets[i]);
    if (std::ranges::count(kRawPhotometrics, directory.Value(kPhotometric)) != 0 ||
        std::ranges::count(kRawCompressions, directory.Value(kCompression)) != 0) {
      return true;
    }
    const auto [at, count] = directory.Values(kSubDirectories, 4);
    for (uint64_t k = 0; k < std::min<uint64_t>(count, kMostDirectories); ++k) {
      offsets.push_back(directory.Number(at + 4 * k, 4));
    }
    if (directory.next() != 0) offsets.push_back(directory.next());
  }
  return false;
}

std::optional<std::string> KindOfRawTiff(Bytes file) {
  if (!HasAt(file, 0, "II*\0"sv) && !HasAt(file, 0, "MM\0*"sv)) return std::nullopt;
  if (HasAt(file, 8, "IIII") && HasAt(file, 13, "waR")) return "Phase One IIQ";
  const uint32_t offset = Directory(file, 0).Number(4, 4);
  const Directory first(file, offset);
  if (first.Has(kDngVersion)) return "DNG";
  const bool is_preview = (first.Value(kSubfileType) & 1U) != 0;
  if (!(is_preview && first.Has(kSubDirectories)) && !HoldsSensorData(file, offset)) {
    return std::nullopt;
  }
  const auto [at, length] = first.Values(kMake, 1);
  const std::string_view make = AsText(From(file, at)).substr(0, std::min<uint64_t>(length, 32));
  return make.empty() ? "in TIFF" : "from " + Printable(make.substr(0, make.find('\0')));
}

}  // namespace

void RefuseCameraRaw(Bytes file) {
  const Signature* known = FindSignature(kSignatures, file);
  const std::optional<std::string> kind =
      known != nullptr ? std::string(known->description) : KindOfRawTiff(file);
  if (!kind) return;
  ThrowUnsupported(fmt::format("a camera's raw file ({})", *kind),
                   "develop it to TIFF or JPEG, as darktable and RawTherapee do, or use the "
                   "camera's own JPEG");
}

}  // namespace fovea::image
