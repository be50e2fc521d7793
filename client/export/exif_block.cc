#include "fovea/export/exif_block.h"

#include <libexif/exif-format.h>
#include <webp/demux.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "fovea/core/error.h"
#include "fovea/image/bytes.h"
#include "fovea/image/exif.h"
#include "fovea/image/orientation.h"
#include "fovea/image/reader.h"

namespace fovea::exports {
namespace {

using image::AsText;
using image::Bytes;
using image::HasAt;
using image::kExifPrefix;
using image::NumberAt;
using image::Owned;

// As much of that range as there is.
std::string Part(Bytes bytes, uint64_t offset, uint64_t count = UINT64_MAX) {
  return std::string(AsText(bytes).substr(std::min<uint64_t>(offset, bytes.size()), count));
}

// A segment is 0xFF, a marker, and a length that counts itself. libexif's own search gives up at
// segments that it does not expect.
std::string FromJpeg(Bytes file) {
  constexpr uint32_t kApp1 = 0xE1;
  constexpr uint32_t kStartOfScan = 0xDA;
  for (size_t at = 2; HasAt(file, at, "\xFF");) {
    const uint32_t marker = NumberAt(file, at + 1, 1, std::endian::big);
    const uint32_t length = std::max(NumberAt(file, at + 2, 2, std::endian::big), 2U);
    if (marker == kStartOfScan) break;
    if (marker == kApp1 && HasAt(file, at + 4, kExifPrefix)) return Part(file, at + 4, length - 2);
    at += marker == 0xFF ? 1 : 2 + length;  // Any number of 0xFF may come before a marker.
  }
  return {};
}

// A chunk is a length, a type, its content and a checksum.
std::string FromPng(Bytes file) {
  for (uint64_t at = 8; at < file.size();) {
    const uint64_t length = NumberAt(file, at, 4, std::endian::big);
    if (HasAt(file, at + 4, "eXIf")) return Part(file, at + 8, length);
    at += length + 12;
  }
  return {};
}

std::string FromWebp(Bytes file) {
  const WebPData data = {image::AsUint8(file), file.size()};
  const Owned<WebPDemuxer, WebPDemuxDelete> demuxer(WebPDemux(&data));
  WebPChunkIterator found;
  if (!demuxer || WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &found) == 0) return {};
  std::string block(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return block;
}

// libexif reads only the first 64 KiB of a block, and a TIFF file has its directories anywhere,
// often after the pixels. So they are copied, with their short values, to a block of their own.
class TiffCopier {
 public:
  explicit TiffCopier(Bytes file)
      : file_(file),
        order_(HasAt(file, 0, "II") ? std::endian::little : std::endian::big),
        block_(Part(file, 0, 8)) {}

  std::string Copy() && {
    if (block_.size() == 8) CopyDirectory(4, true);
    return std::move(block_);
  }

 private:
  static constexpr size_t kEntryBytes = 12;  // A tag, a type, a count, and a value or its offset.
  static constexpr uint32_t kMaxEntries = 128;
  static constexpr uint64_t kMaxValueBytes = 128;
  static constexpr uint32_t kExifDirectoryTag = 0x8769;
  static constexpr uint32_t kGpsDirectoryTag = 0x8825;

  uint32_t Get(size_t at, size_t count) const {
    return NumberAt(std::as_bytes(std::span(block_)), at, count, order_);
  }

  void Set(size_t at, size_t count, size_t value) {
    for (size_t i = 0; i < count; ++i, value >>= 8U) {
      block_[at + (order_ == std::endian::little ? i : count - 1 - i)] = static_cast<char>(value);
    }
  }

  // Appends the bytes that the offset at `pointer` names, and makes it name the copy.
  size_t CopyFrom(size_t pointer, size_t count) {
    const size_t start = block_.size();
    block_ += Part(file_, Get(pointer, 4), count);
    block_.resize(start + count);
    Set(pointer, 4, start);
    return start;
  }

  void CopyDirectory(size_t pointer, bool is_first) {
    const uint32_t entries = std::min(NumberAt(file_, Get(pointer, 4), 2, order_), kMaxEntries);
    const size_t start = CopyFrom(pointer, 2 + entries * kEntryBytes);
    Set(start, 2, entries);
    block_.append(4, '\0');  // No directory follows.
    for (size_t i = 0; i < entries; ++i) {
      const size_t entry = start + 2 + i * kEntryBytes;
      const uint32_t tag = Get(entry, 2);
      const uint64_t bytes =
          uint64_t{Get(entry + 4, 4)} *
          exif_format_get_size(static_cast<ExifFormat>(std::min(Get(entry + 2, 2), 13U)));
      if (is_first && (tag == kExifDirectoryTag || tag == kGpsDirectoryTag)) {
        CopyDirectory(entry + 8, false);
      } else if (bytes > kMaxValueBytes) {
        Set(entry + 4, 4, 0);
      } else if (bytes > 4) {
        CopyFrom(entry + 8, bytes);
      }
    }
  }

  Bytes file_;
  std::endian order_;
  std::string block_;
};

std::string Find(Bytes file) {
  using std::string_view_literals::operator""sv;
  if (HasAt(file, 0, "\xFF\xD8")) return FromJpeg(file);
  if (HasAt(file, 0, "\x89PNG")) return FromPng(file);
  if (HasAt(file, 8, "WEBP")) return FromWebp(file);
  if (HasAt(file, 4, "ftyp")) return image::HeifExif(file);
  if (HasAt(file, 4, "jP  ")) return Part(image::Jpeg2000Exif(file), 0);
  if (HasAt(file, 4, "JXL ")) return image::JpegXlExif(file);
  if (HasAt(file, 0, "II*\0"sv) || HasAt(file, 0, "MM\0*"sv)) return TiffCopier(file).Copy();
  return {};
}

}  // namespace

std::string FindExifBlock(std::string_view file) try {
  std::string block = Find(std::as_bytes(std::span(file)));
  if (!block.empty() && !block.starts_with(kExifPrefix)) block.insert(0, kExifPrefix);
  return block;
} catch (const Error&) {
  return {};  // Decoding tells what is wrong with the file.
}

}  // namespace fovea::exports
