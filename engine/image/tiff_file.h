// libtiff's handle on a file in memory, with its errors turned into ours.
#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <string_view>

#include "fovea/image/bytes.h"
#include "fovea/image/reader.h"

namespace fovea::image {

class TiffFile {
 public:
  // Opens the first page. Blocks may share their bytes, so a small file could be read without end;
  // reads fail once they have repeated `most_reread_bytes`.
  TiffFile(Bytes data, double most_reread_bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  // T must be the type that libtiff gives for the tag.
  template <typename T>
  T Tag(uint32_t tag, T otherwise = 0) const {
    TIFFGetFieldDefaulted(get(), tag, &otherwise);
    return otherwise;
  }

  // For tags that libtiff may not know.
  bool Has(uint32_t tag) const;
  std::string_view Text(uint32_t tag) const;

  // Goes on to the mask band of the first page, as GDAL writes one, if there is one.
  bool FindMask();

  // Whether a sparse file leaves this tile or strip out.
  bool Omits(uint32_t block) const;

  // Throws unless the last call to libtiff succeeded, and made up no pixels.
  void Check(bool succeeded) const;

 private:
  static tmsize_t Read(thandle_t file, void* out, tmsize_t count);
  static toff_t Seek(thandle_t file, toff_t offset, int whence);
  static int OnError(TIFF* tiff, void* file, const char* module, const char* format,
                     va_list values);
  static int OnWarning(TIFF* tiff, void* file, const char* module, const char* format,
                       va_list values);

  Bytes data_;
  double allowance_bytes_;
  uint64_t position_ = 0;
  bool read_beyond_end_ = false;
  bool made_up_pixels_ = false;
  std::array<char, 256> first_error_{};
  Owned<TIFF, TIFFClose> tiff_;
};

}  // namespace fovea::image
