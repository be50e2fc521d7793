#include "fovea/image/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <string>

#include "fovea/core/error.h"
#include "fovea/image/camera_raw.h"
#include "fovea/image/heif_file.h"
#include "fovea/image/jpeg2000_codestream.h"

namespace fovea::image {
namespace {

using namespace std::string_view_literals;

bool IsTiff(Bytes data) {
  return std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv},
                             [&](std::string_view start) { return HasAt(data, 0, start); });
}

bool IsWebp(Bytes data) { return HasAt(data, 0, "RIFF") && HasAt(data, 8, "WEBP"); }

bool IsAvif(Bytes data) { return HasBrand(data, "avif") || HasBrand(data, "avis"); }

// Or any other HEIF, whose reader names the codec.
bool IsHeic(Bytes data) {
  if (!HasAt(data, 4, "ftyp") || IsAvif(data)) return false;
  return HasAt(data, 8, "hei") || HasAt(data, 8, "hev") || HasBrand(data, "mif1") ||
         HasBrand(data, "mif3") || HasBrand(data, "msf1");
}

bool IsJpeg2000(Bytes data) {
  return HasAt(data, 0, kCodestreamSignature) || (HasAt(data, 4, "jP  ") && !HasAt(data, 20, "mj"));
}

bool IsJpegXl(Bytes data) { return HasAt(data, 0, "\xFF\x0A") || HasAt(data, 4, "JXL "); }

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
    Format{"avif", IsAvif, OpenAvif},
    Format{"jpeg2000", IsJpeg2000, OpenJpeg2000},
    Format{"jpegxl", IsJpegXl, OpenJpegXl},
};

constexpr auto kVideos = std::to_array<Signature>({
    {4, "ftypqt", "a QuickTime video"},
    {4, "ftyp", "an MP4 video"},
    {4, "moov", "a QuickTime video"},
    {4, "mdat", "a QuickTime video"},
    {4, "wide", "a QuickTime video"},
    {20, "mjp2", "a Motion JPEG 2000 video"},
    {8, "AVI ", "an AVI video"},
    {0, "\x1A\x45\xDF\xA3", "a Matroska or WebM video"},
    {0, "\0\0\1\xBA"sv, "an MPEG video"},
    {0, "\0\0\1\xB3"sv, "an MPEG video"},
    {0, "FLV\1", "a Flash video"},
    {0, "\x30\x26\xB2\x75", "a Windows Media video"},
    {0, "\x06\x0E\x2B\x34", "an MXF video"},
});

// Its packets have 188 bytes, or 192 from a camcorder, and each has the same mark.
bool IsTransportStream(Bytes data) {
  const auto has_marks = [&](size_t first, size_t step) {
    return std::ranges::all_of(std::views::iota(0U, 4U),
                               [&](size_t i) { return HasAt(data, first + i * step, "G"); });
  };
  return has_marks(0, 188) || has_marks(4, 192);
}

// Formats that are not read, and what people send by mistake.
constexpr auto kImages = std::to_array<Signature>({
    {0, "GIF8", "a GIF image"},
    {0, "P7\n", "a PAM image"},
    {0, "8BPS", "a Photoshop document"},
    {0, "II\xBC", "a JPEG XR image"},
    {128, "DICM", "a DICOM file"},
    {0, "%PDF", "a PDF document"},
});

constexpr auto kFloatImages = std::to_array<Signature>({
    {0, "\x76\x2F\x31\x01", "an OpenEXR image"},
    {0, "#?RADIANCE", "a Radiance HDR image"},
    {0, "Pf\n", "a PFM image"},
    {0, "PF\n", "a PFM image"},
});

constexpr auto kOthers = std::to_array<Signature>({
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
  if (const Signature* other = FindSignature(kOthers, data)) return std::string(other->description);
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

[[noreturn]] void Refuse(Bytes data) {
  const auto refusal = [](std::string_view what, std::string_view cure = {}) {
    return Error(Reason::kUnsupportedFormat,
                 fmt::format("the file is {}, not an image in a supported format ({}){}{}", what,
                             fmt::join(FormatNames(), ", "), cure.empty() ? "" : "; ", cure));
  };
  if (const Signature* image = FindSignature(kImages, data)) {
    throw refusal(image->description, kConvertToPng);
  }
  if (const Signature* image = FindSignature(kFloatImages, data)) {
    throw refusal(image->description, "convert it to a TIFF of floats, or tone-map it to PNG");
  }
  if (const Signature* video = FindSignature(kVideos, data)) {
    throw refusal(video->description, kExtractFrames);
  }
  if (IsTransportStream(data)) throw refusal("an MPEG video", kExtractFrames);
  throw refusal(Describe(data));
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
  RefuseCameraRaw(data);
  for (const Format& format : kFormats) {
    if (format.matches(data)) return format;
  }
  Refuse(data);
}

}  // namespace fovea::image
