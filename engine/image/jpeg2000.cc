// JPEG 2000 through OpenJPEG, as a JP2 file or a bare codestream. OpenJPEG is given only the
// codestream, since it cannot decode in bands what has other boxes to apply.

#include <fmt/core.h>
#include <openjpeg.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <new>
#include <optional>
#include <vector>

#include "fovea/image/exif.h"
#include "fovea/image/jpeg2000_codestream.h"
#include "fovea/image/orientation.h"
#include "fovea/image/planes.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG 2000";

// Enumerated colour spaces.
constexpr uint64_t kUnnamed = 0;
constexpr uint64_t kSrgb = 16;
constexpr uint64_t kGreyscale = 17;
constexpr uint64_t kSycc = 18;

class Jpeg2000Reader final : public Reader {
 public:
  Jpeg2000Reader(Bytes file, const Limits& limits) : checkpoint_(limits.checkpoint) {
    const bool is_bare = HasAt(file, 0, kCodestreamSignature);
    data_ = is_bare ? file : FindBox(file, "jp2c");
    const Codestream stream = SurveyCodestream(data_, limits);
    ChooseComponents(is_bare ? Bytes() : FindBox(file, "jp2h"), stream.component_bits.size());
    int bits = 0;
    for (const size_t c : colours_) bits = std::max(bits, stream.component_bits[c]);
    if (const int most = std::ranges::max(stream.component_bits); most > 16) {
      ThrowUnsupported(fmt::format("JPEG 2000 with {}-bit samples", most));
    }

    // Tiles are read one by one, but a single one is cut into bands so that it can be stopped.
    constexpr int kBandPixels = 1 << 22;
    const Size size = stream.size;
    band_height_ = stream.tiles > 1 ? size.height : std::max(kBandPixels / size.width / 64, 8) * 64;
    // The result, and the coefficients, which OpenJPEG keeps between bands.
    constexpr size_t kDecoderBytes = 4 << 20;
    const size_t sample_bytes = 3 * sizeof(int32_t);
    stored_ = {size, bits > 8 ? GreyDepth::kFloat32 : GreyDepth::kUint8,
               is_bare ? 1 : ReadExifOrientation(Jpeg2000Exif(file)),
               kDecoderBytes + stream.table_bytes + 2 * data_.size() +
                   size.pixels() * stream.component_bits.size() * sample_bytes};
  }

  void Read(Canvas& canvas) override {
    constexpr size_t kBufferBytes = 1 << 16;
    const Owned<opj_stream_t, opj_stream_destroy> stream(opj_stream_create(kBufferBytes, OPJ_TRUE));
    const Owned<opj_codec_t, opj_destroy_codec> codec(opj_create_decompress(OPJ_CODEC_J2K));
    if (!stream || !codec) throw std::bad_alloc();
    opj_stream_set_user_data(stream.get(), this, nullptr);
    opj_stream_set_user_data_length(stream.get(), data_.size());
    opj_stream_set_read_function(stream.get(), Feed);
    opj_stream_set_skip_function(stream.get(), Skip);
    opj_stream_set_seek_function(stream.get(), Seek);
    opj_set_error_handler(codec.get(), OnError, this);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    Check(opj_setup_decoder(codec.get(), &parameters));
    opj_codec_set_threads(codec.get(), 0);  // Whatever OPJ_NUM_THREADS says.

    opj_image_t* image = nullptr;
    const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &image);
    const Owned<opj_image_t, opj_image_destroy> owner(image);
    Check(has_header);
    const auto left = static_cast<int>(image->x0);
    const auto top = static_cast<int>(image->y0);
    const Size size = stored_.size;
    for (int y = 0, height = 0; y < size.height; y += height) {
      height = std::min(band_height_, size.height - y);
      if (height < size.height) {
        Check(opj_set_decode_area(codec.get(), image, left, top + y, left + size.width,
                                  top + y + height));
      }
      Check(opj_decode(codec.get(), stream.get(), image));
      Put(*image, {.size = {size.width, height}, .y = y}, canvas);
    }
  }

 private:
  void ChooseComponents(Bytes header, size_t count) {
    if (!FindBox(header, "pclr").empty()) ThrowUnsupported("JPEG 2000 with a palette");
    space_ = BigEndianAt(FindBox(header, "colr", "\1"), 2, 4);
    if (space_ != kUnnamed && space_ != kSrgb && space_ != kGreyscale && space_ != kSycc) {
      ThrowUnsupported(space_ == 12 ? std::string("JPEG 2000 in CMYK")
                                    : fmt::format("JPEG 2000 in colour space {}", space_));
    }
    colours_ =
        space_ == kGreyscale || count < 3 ? std::vector<size_t>{0} : std::vector<size_t>{0, 1, 2};
    const Bytes channels = FindBox(header, "cdef");
    if (channels.empty() && count == colours_.size() + 1) alpha_ = count - 1;
    // Each entry is a component, its kind, and the colour that it is, counted from 1.
    for (size_t at = 2; Holds(channels, at, 6); at += 6) {
      const uint64_t component = BigEndianAt(channels, at, 2);
      const uint64_t kind = BigEndianAt(channels, at + 2, 2);
      const uint64_t colour = BigEndianAt(channels, at + 4, 2);
      if (component >= count) ThrowCorrupt(kName, "a channel is missing");
      if (kind == 1 || kind == 2) alpha_ = component;
      if (kind == 0 && colour >= 1 && colour <= colours_.size()) colours_[colour - 1] = component;
    }
  }

  Plane PlaneOf(const opj_image_t& image, size_t index) const {
    Check(index < image.numcomps ? OPJ_TRUE : OPJ_FALSE);
    const opj_image_comp_t& part = image.comps[index];
    Check(part.data != nullptr && part.w > 0 && part.h > 0 && part.prec <= 16 ? OPJ_TRUE
                                                                              : OPJ_FALSE);
    const auto bits = static_cast<int>(part.prec);
    return {part.data,
            sizeof(int32_t),
            static_cast<ptrdiff_t>(part.w * sizeof(int32_t)),
            {static_cast<int>(part.w), static_cast<int>(part.h)},
            bits,
            part.sgnd != 0 ? 1 << (bits - 1) : 0,
            {static_cast<int>(part.dx), static_cast<int>(part.dy)}};
  }

  void Put(const opj_image_t& image, const Placement& place, Canvas& canvas) const {
    Planes band;
    for (const size_t c : colours_) band.planes.push_back(PlaneOf(image, c));
    // Only chroma is ever smaller.
    const bool is_ycbcr = space_ == kSycc || band.planes.front().step != band.planes.back().step;
    if (!is_ycbcr) {
      band.matrix.coefficients = Matrix::kGbr;
      std::ranges::rotate(band.planes, band.planes.begin() + 1);
    }
    PutPlanes(band, place, stored_.depth, canvas);
    if (alpha_ && canvas.is_mask()) PutAlpha(PlaneOf(image, *alpha_), true, place, canvas);
  }

  void Check(OPJ_BOOL succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (succeeded != OPJ_FALSE) return;
    const std::string_view error = first_error_.data();
    ThrowCorrupt(kName, error.empty() ? "it cannot be decoded" : error.substr(0, error.find('\n')));
  }

  static OPJ_SIZE_T Feed(void* out, OPJ_SIZE_T count, void* reader) {
    constexpr auto kEnd = static_cast<OPJ_SIZE_T>(-1);
    auto& self = *static_cast<Jpeg2000Reader*>(reader);
    try {
      if (self.checkpoint_ != nullptr) (*self.checkpoint_)();
    } catch (...) {  // No exception may pass through OpenJPEG.
      self.failure_ = std::current_exception();
      return kEnd;
    }
    const Bytes rest = From(self.data_, self.position_);
    count = std::min(count, rest.size());
    std::copy_n(rest.begin(), count, static_cast<std::byte*>(out));
    self.position_ += count;
    return count == 0 ? kEnd : count;
  }

  static OPJ_OFF_T Skip(OPJ_OFF_T count, void* reader) {
    static_cast<Jpeg2000Reader*>(reader)->position_ += count;
    return count;
  }

  static OPJ_BOOL Seek(OPJ_OFF_T position, void* reader) {
    static_cast<Jpeg2000Reader*>(reader)->position_ = position;
    return OPJ_TRUE;
  }

  static void OnError(const char* message, void* reader) {
    auto& error = static_cast<Jpeg2000Reader*>(reader)->first_error_;
    if (error[0] == '\0') std::snprintf(error.data(), error.size(), "%s", message);
  }

  Bytes data_;  // The codestream.
  uint64_t position_ = 0;
  const std::function<void()>* checkpoint_;
  uint64_t space_ = kUnnamed;
  std::vector<size_t> colours_;  // Their components.
  std::optional<size_t> alpha_;
  int band_height_ = 0;
  std::array<char, 256> first_error_{};
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Reader> OpenJpeg2000(Bytes data, const Limits& limits) {
  return std::make_unique<Jpeg2000Reader>(data, limits);
}

}  // namespace fovea::image
