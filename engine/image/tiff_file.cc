#include "fovea/image/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <new>
#include <string_view>

namespace fovea::image {

TiffFile::TiffFile(Bytes data, double most_reread_bytes)
    : data_(data), allowance_bytes_(static_cast<double>(data.size()) + most_reread_bytes) {
  const Owned<TIFFOpenOptions, TIFFOpenOptionsFree> options(TIFFOpenOptionsAlloc());
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, this);
  // "m": read through Read, which sees truncation. "O": load the table of strips only when needed.
  tiff_.reset(TIFFClientOpenExt(
      "image", "rmO", this, Read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, Seek,
      [](thandle_t) { return 0; },
      [](thandle_t file) -> toff_t { return static_cast<TiffFile*>(file)->data_.size(); }, nullptr,
      nullptr, options.get()));
  Check(tiff_ != nullptr);
  first_error_ = {};  // Those were about tags that libtiff could do without.
}

bool TiffFile::Has(uint32_t tag) const {
  for (int i = 0; i < TIFFGetTagListCount(get()); ++i) {
    if (TIFFGetTagListEntry(get(), i) == tag) return true;
  }
  return false;
}

std::string_view TiffFile::Text(uint32_t tag) const {
  const TIFFField* field = Has(tag) ? TIFFFindField(get(), tag, TIFF_ASCII) : nullptr;
  if (field == nullptr) return {};
  const char* text = nullptr;
  if (TIFFFieldPassCount(field) == 0) return TIFFGetField(get(), tag, &text) != 0 ? text : "";
  uint32_t count = 0;
  if (TIFFFieldSetGetCountSize(field) != sizeof(count) ||
      TIFFGetField(get(), tag, &count, &text) == 0) {
    return {};
  }
  const std::string_view padded(text, count);
  return padded.substr(0, padded.find('\0'));
}

// NOLINTNEXTLINE(readability-make-member-function-const): it moves to another directory.
bool TiffFile::FindMask() {
  constexpr int kMostOverviews = 32;
  for (int i = 0; i <= kMostOverviews && TIFFReadDirectory(get()) != 0; ++i) {
    const auto type = Tag<uint32_t>(TIFFTAG_SUBFILETYPE);
    if ((type & FILETYPE_REDUCEDIMAGE) == 0) return (type & FILETYPE_MASK) != 0;
  }
  return false;
}

bool TiffFile::Omits(uint32_t block) const {
  int failed = 0;
  const uint64_t offset = TIFFGetStrileOffsetWithErr(get(), block, &failed);
  Check(failed == 0);
  if (offset != 0) return false;
  const uint64_t bytes = TIFFGetStrileByteCountWithErr(get(), block, &failed);
  Check(failed == 0);
  if (bytes != 0) ThrowCorrupt("TIFF", "a tile or strip begins inside its header");
  return true;
}

void TiffFile::Check(bool succeeded) const {
  if (succeeded && !made_up_pixels_) return;
  if (allowance_bytes_ < 0) ThrowCorrupt("TIFF", "its blocks repeat the same bytes too often");
  if (read_beyond_end_) ThrowTruncated("TIFF");
  ThrowCorrupt("TIFF", first_error_[0] == '\0' ? "it cannot be decoded" : first_error_.data());
}

tmsize_t TiffFile::Read(thandle_t file, void* out, tmsize_t count) {
  auto& self = *static_cast<TiffFile*>(file);
  const Bytes rest = self.data_.subspan(std::min<uint64_t>(self.position_, self.data_.size()));
  const auto available = std::min(count, std::ssize(rest));
  self.allowance_bytes_ -= static_cast<double>(available);
  if (self.allowance_bytes_ < 0) return 0;
  std::copy_n(rest.begin(), available, static_cast<std::byte*>(out));
  self.position_ += available;
  self.read_beyond_end_ |= available < count;
  return available;
}

toff_t TiffFile::Seek(thandle_t file, toff_t offset, int whence) {
  auto& self = *static_cast<TiffFile*>(file);
  if (whence == SEEK_CUR) offset += self.position_;
  if (whence == SEEK_END) offset += self.data_.size();
  self.position_ = offset;
  return offset;
}

int TiffFile::OnError(TIFF* /*tiff*/, void* file, const char* /*module*/, const char* format,
                      va_list values) {
  auto& error = static_cast<TiffFile*>(file)->first_error_;
  if (error[0] == '\0') std::vsnprintf(error.data(), error.size(), format, values);
  return 1;
}

// The JPEG and fax decoders only warn when their data ends early.
int TiffFile::OnWarning(TIFF* /*tiff*/, void* file, const char* /*module*/, const char* format,
                        va_list values) {
  auto& self = *static_cast<TiffFile*>(file);
  decltype(first_error_) warning{};
  std::vsnprintf(warning.data(), warning.size(), format, values);
  if (std::string_view(warning.data()).find("remature") != std::string_view::npos) {
    self.made_up_pixels_ = true;
    self.first_error_ = warning;
  }
  return 1;
}

}  // namespace fovea::image
