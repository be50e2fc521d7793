// The first page of a TIFF file, through libtiff. Grey, palette and RGB samples are read as they
// are, which keeps their precision. libtiff turns the other colour models into 8-bit RGB.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/reader.h"
#include "fovea/image/tiff_file.h"
#include "fovea/image/tiff_samples.h"

namespace fovea::image {
namespace {

constexpr uint32_t kNodataTag = 42113;  // GDAL's.
// GeoTIFF's pixel scale, tie points, transformation and keys.
constexpr auto kGeoTags = std::to_array<uint32_t>({33550, 33922, 34264, 34735});

std::optional<double> ParseNodata(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" +"), text.size()));
  text = text.substr(0, text.find(' '));
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// The part of a tile or a strip that is in the image.
struct Block {
  int left = 0;
  int top = 0;
  Size size;
};

class TiffReader final : public Reader {
 public:
  // With `is_mask_band`, it reads the first page's mask band, which must exist.
  TiffReader(Bytes data, const Limits& limits, bool is_mask_band = false)
      : file_(data, MostDecodedBytes(limits)), checkpoint_(limits.checkpoint) {
    if (is_mask_band) file_.Check(file_.FindMask());
    stored_.size = CheckedSize(file_.Tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                               file_.Tag<uint32_t>(TIFFTAG_IMAGELENGTH), limits);
    stored_.exif_orientation = std::clamp<int>(file_.Tag<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    CheckCompression();
    ReadBlockShape(limits);

    const int bands = file_.Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const int photometric = file_.Tag<uint16_t>(
        TIFFTAG_PHOTOMETRIC, bands < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (photometric <= PHOTOMETRIC_MASK) {
      PlanSamples(photometric, bands);
    } else if (std::array<char, 1024> why{}; TIFFRGBAImageOK(file_.get(), why.data()) == 0) {
      ThrowUnsupported(fmt::format("this kind of TIFF ({})", why.data()));
    }
    // Blocks of up to four planes, a decoder's own copy, the compressed block, and converted rows.
    constexpr size_t kDecoderBytes = 1 << 20;
    const size_t converted_bytes =
        samples_ ? block_.width * sizeof(float) * 3 : sizeof(uint32_t) * block_.pixels();
    stored_.work_bytes =
        kDecoderBytes + block_bytes_ * (IsPlanar() ? 5 : 2) + data.size() + converted_bytes;
    if (!is_mask_band) PlanGaps(data, limits);
  }

  void Read(Canvas& canvas) override {
    if (samples_) {
      ReadSamples(canvas);
    } else {
      ReadAsRgba(canvas);
    }
    if (mask_band_ && !canvas.is_colour()) ReadMaskBand(canvas);
  }

 private:
  bool IsTiled() const { return TIFFIsTiled(file_.get()) != 0; }
  bool IsPlanar() const {
    return file_.Tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  }

  void CheckCompression() const {
    const auto compression = file_.Tag<uint16_t>(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0) {
      ThrowUnsupported(fmt::format("TIFF with compression {}", compression));
    }
  }

  // A block is a tile or a strip. It need not be smaller than the image.
  void ReadBlockShape(const Limits& limits) {
    const uint32_t height = stored_.size.height;
    const uint32_t block_width =
        IsTiled() ? file_.Tag<uint32_t>(TIFFTAG_TILEWIDTH) : stored_.size.width;
    const uint32_t block_height = IsTiled()
                                      ? file_.Tag<uint32_t>(TIFFTAG_TILELENGTH)
                                      : std::min(file_.Tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), height);
    block_bytes_ = IsTiled() ? TIFFTileSize64(file_.get()) : TIFFStripSize64(file_.get());
    file_.Check(block_bytes_ > 0 && block_width > 0 && block_height > 0);
    // Every block is decoded whole, with all of its bands, however little of it is in the image.
    const double blocks =
        std::ceil(1.0 * stored_.size.width / block_width) * std::ceil(1.0 * height / block_height);
    if (uint64_t{block_width} * block_height > limits.max_pixels ||
        blocks * static_cast<double>(block_bytes_) > MostDecodedBytes(limits)) {
      throw Error(Reason::kLimitExceeded,
                  fmt::format("the TIFF's {}x{} blocks of {} bytes hold far more than the largest "
                              "image allowed; save it with smaller tiles or fewer bands",
                              block_width, block_height, block_bytes_));
    }
    block_ = CheckedSize(block_width, block_height, limits);
  }

  void PlanSamples(int photometric, int bands) {
    const bool is_rgb = photometric == PHOTOMETRIC_RGB;
    colours_ = is_rgb ? 3 : 1;
    if (bands < colours_) ThrowCorrupt("TIFF", "it has too few samples for its colours");
    const TiffSamples& samples = samples_.emplace(file_.Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT),
                                                  file_.Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE));
    const int bits = samples.bits();
    is_inverted_ = photometric == PHOTOMETRIC_MINISWHITE;
    is_planar_ = IsPlanar() && bands > 1;
    bands_in_plane_ = is_planar_ ? 1 : bands;
    FindAlpha(bands);

    layout_ = {Sample::kFloat32, is_rgb ? Colour::kRgb : Colour::kGrey, colours_};
    if (samples.is_unsigned() && 8 % bits == 0) layout_.sample = Sample::kUint8;
    const bool is_ours =
        samples.is_unsigned() ? bits == 8 || bits == 16 : samples.is_float() && bits == 32;
    must_convert_ = !is_ours || is_inverted_ || (is_planar_ && is_rgb);
    if (photometric == PHOTOMETRIC_PALETTE) ReadPalette(samples);
    if (!must_convert_) {
      layout_.channels = bands_in_plane_;
      if (bits == 16) layout_.sample = Sample::kUint16;
    }
    stored_.depth = layout_.depth();
    stored_.has_floats = samples.is_float();
  }

  void FindAlpha(int bands) {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    for (int i = 0; i < count; ++i) {
      const int band = bands - count + i;
      if (kinds[i] != EXTRASAMPLE_UNSPECIFIED && band >= colours_) alpha_band_ = band;
    }
  }

  void ReadPalette(const TiffSamples& samples) {
    if (!samples.is_unsigned() || samples.bits() > 8) {
      ThrowUnsupported(fmt::format("TIFF with a palette of {}-bit indices", samples.bits()));
    }
    const uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
    if (TIFFGetField(file_.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
      ThrowCorrupt("TIFF", "its palette is missing");
    }
    palette_.resize(size_t{1} << samples.bits());
    int shift = 0;  // Some old writers store 8 bits in place of 16.
    for (size_t i = 0; i < palette_.size(); ++i) {
      if (std::max({red[i], green[i], blue[i]}) > 255) shift = 8;
    }
    const auto narrow = [&](uint16_t level) { return static_cast<uint8_t>(level >> shift); };
    for (size_t i = 0; i < palette_.size(); ++i) {
      palette_[i] = {narrow(red[i]), narrow(green[i]), narrow(blue[i])};
    }
    layout_ = {Sample::kUint8, Colour::kRgb, 3};
    must_convert_ = true;
  }

  void PlanGaps(Bytes data, const Limits& limits) {
    nodata_ = ParseNodata(file_.Text(kNodataTag));
    if (TIFFLastDirectory(file_.get()) == 0 && TiffFile(data, 0).FindMask()) {
      mask_band_ = std::make_unique<TiffReader>(data, limits, true);
      const StoredImage& mask = mask_band_->stored();
      if (mask.size != stored_.size) ThrowUnsupported("TIFF with a mask band of another size");
      stored_.work_bytes += mask.work_bytes + mask.size.pixels();
    }
    // In a photograph alpha is ignored, but in a map it tells where there is data.
    alpha_marks_gaps_ =
        alpha_band_ && std::ranges::any_of(kGeoTags, [&](uint32_t tag) { return file_.Has(tag); });
    stored_.marks_gaps = nodata_ || mask_band_ || alpha_marks_gaps_;
    if (stored_.marks_gaps) stored_.depth = GreyDepth::kFloat32;
  }

  template <typename Visit>
  void ForEachBlock(Visit visit) const {
    const Size size = stored_.size;
    for (Block block; block.top < size.height; block.top += block.size.height) {
      block.size.height = std::min(block_.height, size.height - block.top);
      for (block.left = 0; block.left < size.width; block.left += block.size.width) {
        block.size.width = std::min(block_.width, size.width - block.left);
        visit(block);
      }
    }
  }

  uint32_t IndexOf(const Block& block, int plane) const {
    return IsTiled() ? TIFFComputeTile(file_.get(), block.left, block.top, 0, plane)
                     : TIFFComputeStrip(file_.get(), block.top, plane);
  }

  // One row of a block's bands. Like GDAL, it takes an omitted block for nodata, or else for zeros.
  struct Row {
    const TiffReader& reader;
    std::array<const uint8_t*, 4> planes{};  // Those of the colours and then alpha's, or null.

    double At(size_t x, int channel) const {
      const bool is_alpha = channel == reader.colours_;
      const uint8_t* plane = planes[reader.is_planar_ ? channel : 0];
      if (plane == nullptr) return is_alpha ? 0 : reader.nodata_.value_or(0);
      const int band = reader.is_planar_ ? 0 : is_alpha ? *reader.alpha_band_ : channel;
      return reader.samples_->NumberAt(plane, x * reader.bands_in_plane_ + band);
    }
  };

  void ReadSamples(Canvas& canvas) {
    const size_t row_bytes =
        (size_t{1} * block_.width * bands_in_plane_ * samples_->bits() + 7) / 8;
    file_.Check(row_bytes * block_.height <= block_bytes_);
    const bool needs_alpha = alpha_band_ && (canvas.is_mask() || alpha_marks_gaps_);
    const int planes = is_planar_ ? colours_ + (needs_alpha ? 1 : 0) : 1;
    const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(block_bytes_ * planes);
    std::vector<float> converted;
    ForEachBlock([&](const Block& block) {
      Row row = {*this};
      bool is_omitted = false;
      for (int i = 0; i < planes; ++i) {
        uint8_t* out = &buffer[i * block_bytes_];
        const uint32_t index = IndexOf(block, i == colours_ ? *alpha_band_ : i);
        row.planes[i] = ReadBlock(index, out, row_bytes * block.size.height) ? out : nullptr;
        is_omitted |= row.planes[i] == nullptr;
      }
      const int width = block.size.width;
      for (int y = block.top; y < block.top + block.size.height; ++y) {
        if (must_convert_ || is_omitted) {
          PutConverted(row, block.left, y, width, converted, canvas);
        } else {
          canvas.Put(block.left, y, width, row.planes[0], layout_);
        }
        for (int x = 0; (nodata_ || needs_alpha) && x < width; ++x) {
          const bool is_transparent = needs_alpha && row.At(x, colours_) <= 0;
          if (is_transparent) canvas.MarkTransparent(block.left + x, y);
          if (is_transparent || IsNodata(row, x)) canvas.MarkGap(block.left + x, y);
        }
        for (const uint8_t*& plane : row.planes) plane += plane == nullptr ? 0 : row_bytes;
      }
    });
  }

  // Returns false if the file omits it.
  bool ReadBlock(uint32_t index, uint8_t* out, size_t needed_bytes) {
    if (file_.Omits(index)) return false;
    const auto capacity = static_cast<tmsize_t>(block_bytes_);
    std::fill_n(out, needed_bytes, 0);  // Some decoders leave damaged rows as they find them.
    const tmsize_t read = IsTiled() ? TIFFReadEncodedTile(file_.get(), index, out, capacity)
                                    : TIFFReadEncodedStrip(file_.get(), index, out, capacity);
    file_.Check(read >= static_cast<tmsize_t>(needed_bytes));
    return true;
  }

  // A colour may well have the value in one band.
  bool IsNodata(const Row& row, int x) const {
    for (int c = 0; nodata_ && c < colours_; ++c) {
      if (!samples_->Equals(row.At(x, c), *nodata_)) return false;
    }
    return nodata_.has_value();
  }

  void PutConverted(const Row& row, int left, int y, int width, std::vector<float>& buffer,
                    Canvas& canvas) const {
    const PixelLayout layout = {
        layout_.sample == Sample::kUint8 ? Sample::kUint8 : Sample::kFloat32, layout_.colour,
        layout_.colour == Colour::kGrey ? 1 : 3};
    buffer.resize(size_t{1} * width * layout.channels);
    auto* narrow = reinterpret_cast<uint8_t*>(buffer.data());
    const auto whole = [](double number, size_t most) {
      return number > 0 ? std::lrint(std::min(number, static_cast<double>(most))) : 0;
    };
    for (size_t x = 0, i = 0; std::cmp_less(x, width); ++x) {
      if (!palette_.empty()) {
        std::ranges::copy(palette_[whole(row.At(x, 0), palette_.size() - 1)], &narrow[3 * x]);
        continue;
      }
      for (int c = 0; c < colours_; ++c, ++i) {
        double level = samples_->LevelOf(row.At(x, c));
        if (is_inverted_) level = 1 - level;
        if (layout.sample == Sample::kUint8) {
          narrow[i] = whole(level * 255, 255);
        } else {
          buffer[i] = static_cast<float>(level);
        }
      }
    }
    canvas.Put(left, y, width, buffer.data(), layout);
  }

  void ReadAsRgba(Canvas& canvas) {
    // libtiff 4.5 refuses an uncompressed tile unless its buffer, whose size it rounds up, is
    // exact.
    if (IsTiled() && file_.Tag<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE) {
      tile_buffer_.resize(block_bytes_);
      file_.Check(TIFFReadBufferSetup(file_.get(), tile_buffer_.data(), std::ssize(tile_buffer_)) !=
                  0);
    }
    TIFFRGBAImage image{};
    if (std::array<char, 1024> why{};
        TIFFRGBAImageBegin(&image, file_.get(), /*stop on errors*/ 1, why.data()) == 0) {
      ThrowUnsupported(fmt::format("this kind of TIFF ({})", why.data()));
    }
    const Owned<TIFFRGBAImage, TIFFRGBAImageEnd> end(&image);
    image.req_orientation = image.orientation;  // As stored.
    const auto pixels = std::make_unique_for_overwrite<uint32_t[]>(block_.pixels());
    const bool has_nodata = nodata_ >= 0 && nodata_ <= 255;
    constexpr uint32_t kColours = 0xFFFFFF;
    const uint32_t nodata = has_nodata ? static_cast<uint32_t>(nodata_.value_or(0)) * 0x010101 : 0;
    ForEachBlock([&](const Block& block) {
      const auto [width, height] = block.size;
      if (OmitsEveryPlane(block)) {
        std::fill_n(pixels.get(), block.size.pixels(), nodata);
      } else {
        image.col_offset = block.left;
        image.row_offset = block.top;
        file_.Check(TIFFRGBAImageGet(&image, pixels.get(), width, height) != 0);
      }
      for (int y = 0; y < height; ++y) {
        const uint32_t* row = &pixels[static_cast<size_t>(y) * width];
        canvas.Put(block.left, block.top + y, width, row, {Sample::kUint8, Colour::kRgb, 4});
        for (int x = 0; has_nodata && x < width; ++x) {
          if ((row[x] & kColours) == nodata) canvas.MarkGap(block.left + x, block.top + y);
        }
      }
    });
  }

  bool OmitsEveryPlane(const Block& block) const {
    const bool is_omitted = file_.Omits(IndexOf(block, 0));
    for (int i = 1; IsPlanar() && i < file_.Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL); ++i) {
      if (file_.Omits(IndexOf(block, i)) != is_omitted) {
        ThrowUnsupported("TIFF in YCbCr, CMYK or Lab that omits blocks of single planes");
      }
    }
    return is_omitted;
  }

  void ReadMaskBand(Canvas& canvas) const {
    const Size size = stored_.size;
    std::vector<uint8_t> has_data(size.pixels());
    Canvas mask(has_data.data(), size, Canvas::Purpose::kMask, GreyDepth::kUint8, checkpoint_);
    mask_band_->Read(mask);
    mask.FinishMask();
    for (int y = 0, i = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x, ++i) {
        if (has_data[i] != 0) continue;
        canvas.MarkTransparent(x, y);
        canvas.MarkGap(x, y);
      }
    }
  }

  std::vector<uint8_t> tile_buffer_;
  TiffFile file_;
  const std::function<void()>* checkpoint_;
  Size block_;
  size_t block_bytes_ = 0;

  // Unless libtiff converts the colours.
  std::optional<TiffSamples> samples_;
  int colours_ = 0;
  int bands_in_plane_ = 0;
  bool is_planar_ = false;
  bool is_inverted_ = false;
  bool must_convert_ = false;
  std::vector<Rgb> palette_;
  PixelLayout layout_;  // Of what the canvas is given.

  std::optional<double> nodata_;
  std::optional<int> alpha_band_;
  bool alpha_marks_gaps_ = false;
  std::unique_ptr<TiffReader> mask_band_;
};

}  // namespace

std::unique_ptr<Reader> OpenTiff(Bytes data, const Limits& limits) {
  return std::make_unique<TiffReader>(data, limits);
}

}  // namespace fovea::image
