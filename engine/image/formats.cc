#include "fovea/image/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "fovea/core/error.h"

namespace fovea::image {
namespace {

using namespace std::string_view_literals;

bool IsTiff(Bytes data) {
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view start) { return HasAt(data, 0, start); });
}

bool IsWebp(Bytes data) { return HasAt(data, 0, "RIFF") && HasAt(data, 8, "WEBP"); }

bool IsHeic(Bytes data) {
  return std::ranges::any_of(std::array{"ftyphei"sv, "ftyphev"sv, "ftypmif1"sv, "ftypmsf1"sv},
                             [&](std::string_view brand) { return HasAt(data, 4, brand); });
}

// Text can begin with "BM" too, but has no zeros where the header's size has them.
bool IsBmp(Bytes data) {
  return HasAt(data, 0, "BM") && NumberAt(data, 16, 2, std::endian::big) == 0;
}

bool IsPnm(Bytes data) {
  const std::string_view text = AsText(data);
  return text.size() > 2 && text[0] == 'P' && text[1] >= '1' && text[1] <= '6' &&
         (std::isspace(text[2] & 0xFF) != 0 || text[2] == '#');
}

constexpr std::array kFormats = {
    Format{"jpeg", [](Bytes data) { return HasAt(data, 0, "\xFF\xD8\xFF"); }, OpenJpeg},
    Format{"png", [](Bytes data) { return HasAt(data, 0, "\x89PNG"); }, OpenPng},
    Format{"tiff", IsTiff, OpenTiff},
    Format{"webp", IsWebp, OpenWebp},
    Format{"heic", IsHeic, OpenHeic},
    Format{"bmp", IsBmp, OpenBmp},
    Format{"pnm", IsPnm, OpenPnm},
};

// What people send by mistake, and formats that are not read.
struct Stranger {
  size_t offset;
  std::string_view signature;
  std::string_view description;
};

constexpr auto kStrangers = std::to_array<Stranger>({
    {0, "GIF8", "a GIF image"},
    {4, "ftypavi", "an AVIF image"},
    {4, "ftypcrx", "a Canon raw photo"},
    {4, "ftyp", "a video"},
    {4, "jP  ", "a JPEG 2000 image"},
    {0, "\xFF\x4F\xFF\x51", "a JPEG 2000 image"},
    {4, "JXL ", "a JPEG XL image"},
    {0, "\xFF\x0A", "a JPEG XL image"},
    {0, "\x76\x2F\x31\x01", "an OpenEXR image"},
    {0, "P7\n", "a PAM image"},
    {0, "Pf\n", "a PFM image"},
    {0, "PF\n", "a PFM image"},
    {0, "8BPS", "a Photoshop document"},
    {128, "DICM", "a DICOM file"},
    {0, "%PDF", "a PDF document"},
    {0, "PK\x03\x04", "a ZIP archive"},
    {0, "\x1F\x8B", "a gzip archive"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\0\x05\x16\x07"sv, "a macOS resource file"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
    {0, "data:image/", "a data URL"},
    {0, "/9j/", "a JPEG in base64"},
    {0, "iVBORw0K", "a PNG in base64"},
});

std::string Describe(Bytes data) {
  for (const Stranger& stranger : kStrangers) {
    if (HasAt(data, stranger.offset, stranger.signature)) return std::string(stranger.description);
  }
  std::string start(AsText(data).substr(0, 512));
  std::ranges::transform(start, start.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto has = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  if (has("<!doctype html") || has("<html")) return "an HTML page";
  if (has("<svg")) return "an SVG drawing";
  if (std::ranges::all_of(start, [](unsigned char c) { return c >= '\t' && c < 0x7F; }))
    return "text";
  return fmt::format("of an unknown kind (it starts with {:02x})",
                     fmt::join(std::span(AsUint8(data), std::min<size_t>(data.size(), 8)), " "));
}

}  // namespace

std::span<const std::string_view> FormatNames() {
  static constexpr auto kNames = [] {
    std::array<std::string_view, kFormats.size()> names;
    std::ranges::transform(kFormats, names.begin(), &Format::name);
    return names;
  }();
  return kNames;
}

const Format& Recognise(Bytes data) {
  if (data.empty()) throw Error(Reason::kInvalidImage, "the file is empty");
  for (const Format& format : kFormats) {
    if (format.matches(data)) return format;
  }
  throw Error(Reason::kUnsupportedFormat,
              fmt::format("the file is {}, not an image in a supported format ({})", Describe(data),
                          fmt::join(FormatNames(), ", ")));
}

}  // namespace fovea::image
