#include "fovea/export/exif.h"

#include <libexif/exif-data.h>
#include <libexif/exif-utils.h>

#include <cmath>
#include <limits>
#include <locale>
#include <new>

#include "fovea/export/exif_block.h"
#include "fovea/image/reader.h"

namespace fovea::exports {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class Tags {
 public:
  explicit Tags(const std::string& block) {
    if (!data_) throw std::bad_alloc();
    // Or it makes up the tags that the standard requires.
    exif_data_unset_option(data_.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(data_.get(), reinterpret_cast<const unsigned char*>(block.data()),
                        block.size());
  }

  std::string Text(ExifIfd directory, int tag) const {
    const ExifEntry* entry = Find(directory, tag);
    if (entry == nullptr) return {};
    const std::string text(reinterpret_cast<const char*>(entry->data), entry->size);
    return text.substr(0, text.find('\0'));
  }

  // The first character of a GPS tag, as a capital, or 0.
  char Initial(int tag) const {
    const std::string text = Text(EXIF_IFD_GPS, tag);
    const size_t first = text.find_first_not_of(' ');
    return first == std::string::npos ? '\0' : std::toupper(text[first], std::locale::classic());
  }

  // NaN if there is none. Writers differ from the standard, and each other, in a number's type.
  double Number(ExifIfd directory, int tag, size_t index = 0) const {
    const ExifEntry* entry = Find(directory, tag);
    if (entry == nullptr) return kNaN;
    const size_t size = exif_format_get_size(entry->format);
    if ((index + 1) * size > entry->size) return kNaN;
    const unsigned char* at = entry->data + index * size;
    const ExifByteOrder order = exif_data_get_byte_order(data_.get());
    const auto quotient = [](auto ratio) {
      return ratio.denominator == 0 ? kNaN
                                    : static_cast<double>(ratio.numerator) / ratio.denominator;
    };
    switch (entry->format) {
      case EXIF_FORMAT_BYTE:
      case EXIF_FORMAT_UNDEFINED:
        return *at;
      case EXIF_FORMAT_SHORT:
        return exif_get_short(at, order);
      case EXIF_FORMAT_LONG:
        return exif_get_long(at, order);
      case EXIF_FORMAT_RATIONAL:
        return quotient(exif_get_rational(at, order));
      case EXIF_FORMAT_SRATIONAL:
        return quotient(exif_get_srational(at, order));
      default:
        return kNaN;
    }
  }

  double Positive(int tag) const {
    const double value = Number(EXIF_IFD_EXIF, tag);
    return value > 0 ? value : 0;
  }

 private:
  const ExifEntry* Find(ExifIfd directory, int tag) const {
    const ExifEntry* entry =
        exif_content_get_entry(data_->ifd[directory], static_cast<ExifTag>(tag));
    return entry != nullptr && entry->data != nullptr ? entry : nullptr;
  }

  image::Owned<ExifData, exif_data_unref> data_{exif_data_new()};
};

double PixelsPerMillimetre(const Tags& tags) {
  const double resolution = tags.Positive(EXIF_TAG_FOCAL_PLANE_X_RESOLUTION);
  const double unit = tags.Positive(EXIF_TAG_FOCAL_PLANE_RESOLUTION_UNIT);
  if (unit == 0 || unit == 2) return resolution / 25.4;  // Inches are the default.
  if (unit == 3) return resolution / 10;
  if (unit == 4) return resolution;
  return unit == 5 ? resolution * 1000 : 0;
}

// Writers give a reference in either case, as a whole word, or as the sign of the numbers, and some
// leave out the minutes and seconds.
double Degrees(const Tags& tags, int tag, int side_tag, char negative_side) {
  const auto part = [&](size_t index) { return tags.Number(EXIF_IFD_GPS, tag, index); };
  const auto size = [&](size_t index) { return std::fmax(std::abs(part(index)), 0); };
  const bool is_negative =
      tags.Initial(side_tag) == negative_side || part(0) < 0 || part(1) < 0 || part(2) < 0;
  return (is_negative ? -1 : 1) * (std::abs(part(0)) + size(1) / 60 + size(2) / 3600);
}

double Altitude(const Tags& tags) {
  const double metres = tags.Number(EXIF_IFD_GPS, EXIF_TAG_GPS_ALTITUDE);
  // 1 is below the sea, and since EXIF 3.0 so is 3. Either may be written as text, or as "Below".
  const double side = tags.Number(EXIF_IFD_GPS, EXIF_TAG_GPS_ALTITUDE_REF);
  const char initial = tags.Initial(EXIF_TAG_GPS_ALTITUDE_REF);
  const bool is_below =
      side == 1 || side == 3 || std::string_view("\1\00313B").find(initial) != std::string::npos;
  return is_below ? -std::abs(metres) : metres;
}

std::optional<std::array<double, 3>> Position(const Tags& tags) {
  const double latitude = Degrees(tags, EXIF_TAG_GPS_LATITUDE, EXIF_TAG_GPS_LATITUDE_REF, 'S');
  const double longitude = Degrees(tags, EXIF_TAG_GPS_LONGITUDE, EXIF_TAG_GPS_LONGITUDE_REF, 'W');
  const double altitude = Altitude(tags);
  // A receiver without a fix calls its measurement void, or writes zeros.
  if (tags.Initial(EXIF_TAG_GPS_STATUS) == 'V' || (latitude == 0 && longitude == 0)) return {};
  if (std::abs(latitude) <= 90 && std::abs(longitude) <= 180 && std::isfinite(altitude)) {
    return std::array{latitude, longitude, altitude};
  }
  return std::nullopt;
}

}  // namespace

Exif ReadExif(std::string_view file) {
  const std::string block = FindExifBlock(file);
  if (block.empty()) return {};
  const Tags tags(block);
  return {.make = tags.Text(EXIF_IFD_0, EXIF_TAG_MAKE),
          .model = tags.Text(EXIF_IFD_0, EXIF_TAG_MODEL),
          .focal_mm = tags.Positive(EXIF_TAG_FOCAL_LENGTH),
          .focal_35mm_equivalent = tags.Positive(EXIF_TAG_FOCAL_LENGTH_IN_35MM_FILM),
          .sensor_pixels_per_mm = PixelsPerMillimetre(tags),
          .noted_width = tags.Positive(EXIF_TAG_PIXEL_X_DIMENSION),
          .noted_height = tags.Positive(EXIF_TAG_PIXEL_Y_DIMENSION),
          .says_upright = tags.Number(EXIF_IFD_0, EXIF_TAG_ORIENTATION) == 1,
          .position = Position(tags)};
}

}  // namespace fovea::exports
