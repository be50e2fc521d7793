// The first page of a TIFF file, through libtiff. Grey and RGB samples are read as they are, which
// keeps their precision and ignores alpha. libtiff turns the other colour models into 8-bit RGB.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/reader.h"
#include "fovea/image/tiff_file.h"

namespace fovea::image {
namespace {

// Sample `index` of a row, from 0 for black to 1 for white.
using SampleLoader = double (*)(const uint8_t* row, size_t index, int bits);

// Signed integers have the scale of unsigned ones, so that the same number is the same grey.
template <typename T>
double LoadWhole(const uint8_t* row, size_t index, int bits) {
  const double value = Load<T>(row, index);
  return std::is_integral_v<T> ? value / static_cast<double>((uint64_t{1} << bits) - 1) : value;
}

double LoadPacked(const uint8_t* row, size_t index, int bits) {
  const size_t first = index * bits;
  const size_t end = first + bits;
  uint32_t window = 0;
  for (size_t i = first / 8; i < (end + 7) / 8; ++i) window = (window << 8) | row[i];
  const uint32_t white = (1U << bits) - 1;
  // On a 16-bit level, as the same picture would be in PNG or PNM.
  return std::rint(65535.0 * ((window >> (-end % 8)) & white) / white) / 65535;
}

SampleLoader LoaderFor(int format, int bits) {
  const bool is_signed = format == SAMPLEFORMAT_INT;
  if (format == SAMPLEFORMAT_IEEEFP) {
    if (bits == 32) return LoadWhole<float>;
    if (bits == 64) return LoadWhole<double>;
    ThrowUnsupported(fmt::format("TIFF with {}-bit floats", bits));
  }
  if (format > SAMPLEFORMAT_VOID) ThrowUnsupported("TIFF with complex numbers");
  if (bits == 8) return is_signed ? LoadWhole<int8_t> : LoadWhole<uint8_t>;
  if (bits == 16) return is_signed ? LoadWhole<int16_t> : LoadWhole<uint16_t>;
  if (bits == 32) return is_signed ? LoadWhole<int32_t> : LoadWhole<uint32_t>;
  if (bits >= 1 && bits < 16 && !is_signed) return LoadPacked;
  ThrowUnsupported(fmt::format("TIFF with {}-bit {}integers", bits, is_signed ? "signed " : ""));
}

// What the largest image takes as RGBA of 64-bit floats.
double MostDecodedBytes(const Limits& limits) {
  return 32.0 * static_cast<double>(limits.max_pixels);
}

class TiffReader final : public Reader {
 public:
  TiffReader(Bytes data, const Limits& limits) : file_(data, MostDecodedBytes(limits)) {
    RefuseCameraRaw(data);
    stored_.size = CheckedSize(file_.Tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
                               file_.Tag<uint32_t>(TIFFTAG_IMAGELENGTH), limits);
    stored_.exif_orientation = std::clamp<int>(file_.Tag<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    CheckCompression();
    ReadBlockShape(limits);

    const int samples = file_.Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const int photometric = file_.Tag<uint16_t>(
        TIFFTAG_PHOTOMETRIC, samples < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (photometric <= PHOTOMETRIC_RGB) {
      PlanSamples(photometric, samples);
    } else if (std::array<char, 1024> why{}; TIFFRGBAImageOK(file_.get(), why.data()) == 0) {
      ThrowUnsupported(fmt::format("this kind of TIFF ({})", why.data()));
    }
    // Blocks of up to four planes, a decoder's own copy, the compressed block, and converted rows.
    constexpr size_t kDecoderBytes = 1 << 20;
    const size_t converted_bytes = load_ != nullptr
                                       ? block_.width * sizeof(float) * 3
                                       : sizeof(uint32_t) * stored_.size.width * BandHeight();
    stored_.work_bytes =
        kDecoderBytes + block_bytes_ * (IsPlanar() ? 5 : 2) + data.size() + converted_bytes;
  }

  void Read(Canvas& canvas) override {
    if (load_ != nullptr) {
      ReadSamples(canvas);
    } else {
      ReadAsRgba(canvas);
    }
  }

 private:
  bool IsTiled() const { return TIFFIsTiled(file_.get()) != 0; }
  bool IsPlanar() const {
    return file_.Tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  }
  int BandHeight() const { return std::min(block_.height, stored_.size.height); }

  // These are TIFF files too, whose first page is a small preview.
  void RefuseCameraRaw(Bytes data) const {
    const uint8_t* dng_version = nullptr;
    uint16_t count = 0;
    const uint64_t* sub_images = nullptr;
    const bool is_preview = (file_.Tag<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
    if (HasAt(data, 8, "CR\x02") ||
        TIFFGetField(file_.get(), TIFFTAG_DNGVERSION, &dng_version) != 0 ||
        (is_preview && TIFFGetField(file_.get(), TIFFTAG_SUBIFD, &count, &sub_images) != 0)) {
      ThrowUnsupported("a camera's raw file");
    }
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

  void PlanSamples(int photometric, int samples) {
    const bool is_rgb = photometric == PHOTOMETRIC_RGB;
    colours_ = is_rgb ? 3 : 1;
    if (samples < colours_) ThrowCorrupt("TIFF", "it has too few samples for its colours");
    const int format = file_.Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    bits_ = file_.Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    load_ = LoaderFor(format, bits_);
    is_inverted_ = photometric == PHOTOMETRIC_MINISWHITE;
    planes_ = IsPlanar() ? colours_ : 1;
    samples_in_plane_ = IsPlanar() ? 1 : samples;

    layout_ = {Sample::kFloat32, is_rgb ? Colour::kRgb : Colour::kGrey, colours_};
    const bool is_unsigned = format != SAMPLEFORMAT_INT && format != SAMPLEFORMAT_IEEEFP;
    if (is_unsigned && 8 % bits_ == 0) layout_.sample = Sample::kUint8;
    const bool is_ours = is_unsigned ? bits_ == 8 || bits_ == 16 : load_ == LoadWhole<float>;
    must_convert_ = !is_ours || is_inverted_ || planes_ > 1;
    if (!must_convert_) {
      layout_.channels = samples_in_plane_;
      if (bits_ == 16) layout_.sample = Sample::kUint16;
    }
    stored_.depth = layout_.depth();
  }

  void ReadSamples(Canvas& canvas) {
    const size_t row_bytes = (size_t{1} * block_.width * samples_in_plane_ * bits_ + 7) / 8;
    file_.Check(row_bytes * block_.height <= block_bytes_);
    const auto blocks = std::make_unique_for_overwrite<uint8_t[]>(block_bytes_ * planes_);
    std::vector<float> converted(must_convert_ ? size_t{1} * block_.width * colours_ : 0);
    for (int64_t top = 0; top < stored_.size.height; top += block_.height) {
      const int height =
          static_cast<int>(std::min<int64_t>(block_.height, stored_.size.height - top));
      for (int64_t left = 0; left < stored_.size.width; left += block_.width) {
        const int width =
            static_cast<int>(std::min<int64_t>(block_.width, stored_.size.width - left));
        for (int plane = 0; plane < planes_; ++plane) {
          ReadBlock(left, top, plane, &blocks[plane * block_bytes_], row_bytes * height);
        }
        for (int y = 0; y < height; ++y) {
          const uint8_t* row = &blocks[y * row_bytes];
          if (must_convert_) Convert(row, width, converted.data());
          canvas.Put(static_cast<int>(left), static_cast<int>(top + y), width,
                     must_convert_ ? static_cast<const void*>(converted.data()) : row, layout_);
        }
      }
    }
  }

  void ReadBlock(uint32_t left, uint32_t top, uint16_t plane, uint8_t* out, size_t needed_bytes) {
    TIFF* tiff = file_.get();
    const auto capacity = static_cast<tmsize_t>(block_bytes_);
    std::fill_n(out, needed_bytes, 0);  // Some decoders leave damaged rows as they find them.
    const tmsize_t read =
        IsTiled()
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), out, capacity)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), out, capacity);
    file_.Check(read >= static_cast<tmsize_t>(needed_bytes));
  }

  // From a row of the first plane's block, to interleaved samples as in layout_.
  void Convert(const uint8_t* row, size_t width, float* out) const {
    for (size_t x = 0, i = 0; x < width; ++x) {
      for (int c = 0; c < colours_; ++c, ++i) {
        double level = planes_ > 1 ? load_(row + c * block_bytes_, x, bits_)
                                   : load_(row, x * samples_in_plane_ + c, bits_);
        if (is_inverted_) level = 1 - level;
        if (layout_.sample == Sample::kUint8) {
          reinterpret_cast<uint8_t*>(out)[i] = std::lrint(level * 255);
        } else {
          out[i] = static_cast<float>(level);
        }
      }
    }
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
    const size_t width = stored_.size.width;
    const auto band = std::make_unique_for_overwrite<uint32_t[]>(width * BandHeight());
    for (int top = 0, height = 0; top < stored_.size.height; top += height) {
      height = std::min(BandHeight(), stored_.size.height - top);
      image.row_offset = top;
      file_.Check(TIFFRGBAImageGet(&image, band.get(), width, height) != 0);
      for (int y = 0; y < height; ++y) {
        canvas.PutRow(top + y, &band[y * width], {Sample::kUint8, Colour::kRgb, 4});
      }
    }
  }

  std::vector<uint8_t> tile_buffer_;
  TiffFile file_;
  Size block_;
  size_t block_bytes_ = 0;

  // For grey and RGB; otherwise load_ is null.
  SampleLoader load_ = nullptr;
  int bits_ = 0;
  int colours_ = 0;
  int planes_ = 0;  // Those that are read.
  int samples_in_plane_ = 0;
  bool is_inverted_ = false;
  bool must_convert_ = false;
  PixelLayout layout_;  // Of what the canvas is given.
};

}  // namespace

std::unique_ptr<Reader> OpenTiff(Bytes data, const Limits& limits) {
  return std::make_unique<TiffReader>(data, limits);
}

}  // namespace fovea::image
