// The primary image of a HEIC or AVIF file. Its orientation is the container's; the standard says
// that the one in its EXIF block only repeats it.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "fovea/image/frame_codec.h"
#include "fovea/image/heif_file.h"
#include "fovea/image/heif_transform.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

using namespace std::string_view_literals;

const FrameCodec& CodecOf(const HeifItem& item) {
  for (const FrameCodec* codec : {&kHevc, &kAv1}) {
    if (item.type == codec->item_type) return *codec;
  }
  constexpr auto kOthers = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"avc1", "HEIF coded with AVC (H.264)"},
      {"vvc1", "HEIF coded with VVC (H.266)"},
      {"evc1", "HEIF coded with EVC"},
      {"lhv1", "HEIF coded with layered HEVC"},
      {"jpeg", "HEIF coded with JPEG"},
      {"j2k1", "HEIF coded with JPEG 2000"},
      {"unci", "uncompressed HEIF"},
      {"iovl", "HEIF that is an overlay of several images"},
  });
  for (const auto& [type, variant] : kOthers) {
    if (item.type == type) ThrowUnsupported(variant);
  }
  ThrowUnsupported(fmt::format("HEIF with an image of type \"{}\"", Printable(item.type)));
}

bool IsAlpha(const HeifItem* item) {
  const Bytes kind = item->Property("auxC");
  return HasAt(kind, 4, "urn:mpeg:hevc:2015:auxid:1\0"sv) ||
         HasAt(kind, 4, "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha");
}

// What the container says comes before what the frame does.
std::optional<Matrix> MatrixOf(const HeifItem& item) {
  const Bytes nclx = item.Property("colr", "nclx");
  if (nclx.size() < 7) return std::nullopt;
  return Matrix{static_cast<int>(BigEndianAt(nclx, 4, 2)), BigEndianAt(nclx, 6, 1) >= 0x80};
}

// An image as a grid of coded frames, which may be one.
struct Picture {
  const HeifItem* item = nullptr;
  std::vector<Box> properties;  // The item's, and then those of what is derived from it.
  Size size;
  Size tile_size;
  size_t columns = 1;
  std::vector<const HeifItem*> tiles;
  bool is_deep = false;
  size_t largest_tile_bytes = 0;

  // Encoders pad a frame to whole blocks.
  Size padded_tile_size() const { return {tile_size.width + 128, tile_size.height + 128}; }
};

class HeifReader final : public Reader {
 public:
  HeifReader(Bytes data, std::string_view name, const Limits& limits)
      : file_(data, name), file_bytes_(data.size()), limits_(limits) {
    picture_ = PictureOf(file_.primary());
    transform_ = ReadHeifTransform(picture_.properties, picture_.size, name);
    // A frame without smaller chroma, the copy that its filters make, and the decoder's tables.
    constexpr size_t kDecoderBytes = 4 << 20;
    const size_t pixel_bytes = picture_.is_deep ? 15 : 9;
    stored_ = {transform_.size, picture_.is_deep ? GreyDepth::kFloat32 : GreyDepth::kUint8,
               transform_.exif_orientation,
               kDecoderBytes + 2 * picture_.largest_tile_bytes +
                   pixel_bytes * picture_.padded_tile_size().pixels()};
  }

  void Read(Canvas& canvas) override {
    ForEachTile(picture_, [&](const Planes& tile, const Placement& place) {
      PutPlanes(tile, place, stored_.depth, canvas);
    });
    if (!canvas.is_mask()) return;
    const std::vector<const HeifItem*> helpers = file_.Referrers("auxl", *picture_.item);
    const auto item = std::ranges::find_if(helpers, IsAlpha);
    if (item == helpers.end()) return;
    const Picture alpha = PictureOf(**item);
    if (alpha.size != picture_.size) ThrowUnsupported("HEIF whose alpha has another size");
    ForEachTile(alpha, [&](const Planes& tile, const Placement& place) {
      PutAlpha(tile.planes.front(), tile.matrix.is_full_range, place, canvas);
    });
  }

 private:
  [[noreturn]] void Refuse(std::string_view cause) const { ThrowCorrupt(file_.name(), cause); }

  Size SizeOf(const HeifItem& item) const {
    const Bytes ispe = item.Property("ispe");
    if (ispe.empty()) Refuse("an image has no size");
    const Size size = CheckedSize(BigEndianAt(ispe, 4, 4), BigEndianAt(ispe, 8, 4), limits_);
    if (std::max(size.width, size.height) > 1 << 16) Refuse("a frame is too long for its codec");
    return size;
  }

  Picture PictureOf(const HeifItem& shown) const {
    Picture picture = {&shown, shown.properties};
    // Of a tone-mapped image, the base is the photograph as it is shown without HDR.
    for (int depth = 0; picture.item->type == "iden" || picture.item->type == "tmap"; ++depth) {
      const std::vector<uint32_t> sources = picture.item->Targets("dimg");
      if (sources.empty() || depth == 4) Refuse("a derived image has no source");
      if (picture.item->type == "tmap") picture.properties.clear();
      picture.item = &file_.Item(sources.front());
      picture.properties.insert(picture.properties.begin(), picture.item->properties.begin(),
                                picture.item->properties.end());
    }
    if (picture.item->type == "grid") {
      ReadGrid(picture);
    } else {
      picture.tiles = {picture.item};
      CodecOf(*picture.item);
      picture.size = picture.tile_size = SizeOf(*picture.item);
    }

    size_t total_bytes = 0;
    for (const HeifItem* tile : picture.tiles) {
      const FrameCodec& codec = CodecOf(*tile);
      const Bytes configuration = tile->Property(codec.configuration_type);
      const size_t bytes = configuration.size() + file_.SizeOf(*tile);
      if (configuration.empty() || bytes == configuration.size()) Refuse("a frame has no data");
      picture.is_deep |= codec.is_deep(configuration);
      picture.largest_tile_bytes = std::max(picture.largest_tile_bytes, bytes);
      total_bytes += bytes + tile->extents.size() * 1024;
      if (total_bytes > 2 * file_bytes_ + (1 << 20) + 8 * limits_.max_pixels) {
        Refuse("its tiles repeat the same bytes too often");
      }
    }
    return picture;
  }

  void ReadGrid(Picture& picture) const {
    const std::string data = file_.DataOf(*picture.item);
    const Bytes grid = AsBytes(data);
    const size_t side_bytes = (BigEndianAt(grid, 1, 1) & 1U) == 0 ? 2 : 4;
    const size_t rows = BigEndianAt(grid, 2, 1) + 1;
    picture.columns = BigEndianAt(grid, 3, 1) + 1;
    picture.size = CheckedSize(BigEndianAt(grid, 4, side_bytes),
                               BigEndianAt(grid, 4 + side_bytes, side_bytes), limits_);
    for (const uint32_t id : picture.item->Targets("dimg"))
      picture.tiles.push_back(&file_.Item(id));
    if (picture.tiles.size() != rows * picture.columns) Refuse("its grid lacks tiles");
    CodecOf(*picture.tiles.front());
    picture.tile_size = SizeOf(*picture.tiles.front());
    if (std::cmp_less(picture.columns * picture.tile_size.width, picture.size.width) ||
        std::cmp_less(rows * picture.tile_size.height, picture.size.height)) {
      Refuse("its tiles do not cover the image");
    }
  }

  // Those that show in the crop.
  template <typename Put>
  void ForEachTile(const Picture& picture, Put put) const {
    const Size step = picture.tile_size;
    for (size_t i = 0; i < picture.tiles.size(); ++i) {
      const int x = static_cast<int>(i % picture.columns) * step.width - transform_.left;
      const int y = static_cast<int>(i / picture.columns) * step.height - transform_.top;
      Placement place = {.left = std::max(0, -x), .top = std::max(0, -y)};
      place.x = x + place.left;
      place.y = y + place.top;
      place.size = {std::min(x + step.width, transform_.size.width) - place.x,
                    std::min(y + step.height, transform_.size.height) - place.y};
      if (place.size.width <= 0 || place.size.height <= 0) continue;

      const HeifItem& tile = *picture.tiles[i];
      const FrameCodec& codec = CodecOf(tile);
      const std::string data = file_.DataOf(tile);
      const CodedFrame frame = {tile.Property(codec.configuration_type), AsBytes(data),
                                picture.padded_tile_size(), limits_.checkpoint};
      codec.decode(frame, [&](Planes decoded) {
        const Plane& luma = decoded.planes.front();
        if (luma.size.width < place.left + place.size.width ||
            luma.size.height < place.top + place.size.height ||
            (luma.bits > 8 && !picture.is_deep)) {
          Refuse("its pixels are not of the size or depth that its header gives");
        }
        decoded.matrix = MatrixOf(*picture.item).value_or(MatrixOf(tile).value_or(decoded.matrix));
        put(decoded, place);
      });
    }
  }

  HeifFile file_;
  size_t file_bytes_;
  Limits limits_;
  Picture picture_;
  HeifTransform transform_;
};

}  // namespace

std::unique_ptr<Reader> OpenHeic(Bytes data, const Limits& limits) {
  return std::make_unique<HeifReader>(data, "HEIC", limits);
}

std::unique_ptr<Reader> OpenAvif(Bytes data, const Limits& limits) {
  return std::make_unique<HeifReader>(data, "AVIF", limits);
}

}  // namespace fovea::image
