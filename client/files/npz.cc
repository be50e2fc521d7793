#include "fovea/files/npz.h"

#include <fmt/core.h>
#include <zip.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <numeric>
#include <system_error>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/files/atomic_file.h"

namespace fovea::files {
namespace {

// Noon on 1 January 1980, the first day that zip can express. libzip takes it through local time,
// and no zone skips that hour.
constexpr uint16_t kDosDate = (1U << 5U) | 1U;
constexpr uint16_t kDosTime = 12U << 11U;
constexpr uint64_t kMaxDeflateRatio = 1032;

// Lets libzip write to our stream. Its own temporary file would outlive a killed process.
struct Sink {
  std::FILE* stream = nullptr;
  int error_number = 0;

  zip_int64_t Checked(bool succeeded, zip_int64_t result) {
    if (!succeeded && error_number == 0) error_number = errno;
    return succeeded ? result : -1;
  }

  static zip_int64_t Handle(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Sink& sink = *static_cast<Sink*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return -1;
      case ZIP_SOURCE_ERROR: {
        // After STAT this means that there is no archive yet. Real errors are in error_number.
        const zip_error_t absent = {ZIP_ER_READ, ENOENT, nullptr};
        return zip_error_to_data(&absent, data, length);
      }
      case ZIP_SOURCE_WRITE:
        return sink.Checked(length == 0 || std::fwrite(data, length, 1, sink.stream) == 1,
                            static_cast<zip_int64_t>(length));
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        return sink.Checked(fseeko(sink.stream, seek->offset, seek->whence) == 0, 0);
      }
      case ZIP_SOURCE_TELL_WRITE:
        return ftello(sink.stream);
      default:
        return 0;
    }
  }
};

zip_buffer_fragment_t FragmentOf(std::span<const std::byte> bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(bytes.data())), bytes.size()};
}

// `header` and the array's data must last until the archive is closed.
bool AddEntry(zip_t* archive, const ArrayView& array, const std::string& header) {
  const std::array fragments = {FragmentOf(std::as_bytes(std::span(header))),
                                FragmentOf(array.data)};
  zip_source_t* source =
      zip_source_buffer_fragment(archive, fragments.data(), array.data.empty() ? 1 : 2, 0);
  if (source == nullptr) return false;
  const zip_int64_t index = zip_file_add(archive, (array.name + ".npy").c_str(), source, 0);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, kDosTime, kDosDate, 0) == 0;
}

void RequireShapeFits(const ArrayView& array) {
  const size_t bytes =
      std::accumulate(array.shape.begin(), array.shape.end(), array.type.bytes, std::multiplies());
  if (bytes == array.data.size()) return;
  throw std::system_error(EINVAL, std::generic_category(),
                          fmt::format("`{}` has the wrong number of rows", array.name));
}

}  // namespace

void WriteNpz(const std::filesystem::path& file, std::span<const ArrayView> arrays) {
  std::vector<std::string> headers;
  for (const ArrayView& array : arrays) {
    RequireShapeFits(array);
    headers.push_back(NpyHeader(array.type, array.shape));
  }

  AtomicFile output(file);
  Sink sink = {output.stream()};
  zip_source_t* source = zip_source_function_create(Sink::Handle, &sink, nullptr);
  zip_t* archive = zip_open_from_source(source, ZIP_CREATE, nullptr);
  if (archive == nullptr) {
    zip_source_free(source);
    output.Fail(ENOMEM);
  }
  bool added = true;
  for (size_t i = 0; added && i < arrays.size(); ++i)
    added = AddEntry(archive, arrays[i], headers[i]);
  if (!added || zip_close(archive) != 0) {
    const std::string cause = zip_strerror(archive);
    zip_discard(archive);
    if (sink.error_number != 0) output.Fail(sink.error_number);
    throw std::system_error(EIO, std::generic_category(),
                            fmt::format("cannot write {}: libzip says: {}", file.string(), cause));
  }
  if (sink.error_number != 0) output.Fail(sink.error_number);
  output.Commit();
}

NpzReader::NpzReader(const std::filesystem::path& file) : archive_(nullptr, zip_discard) {
  std::error_code error;
  file_bytes_ = std::filesystem::file_size(file, error);
  if (error) RefuseFile(error.message());
  int code = 0;
  archive_.reset(zip_open(file.c_str(), ZIP_RDONLY, &code));
  if (archive_) return;
  if (code == ZIP_ER_OPEN) RefuseFile(std::generic_category().message(errno));
  RefuseFile("it is truncated or is no .npz file; write one with numpy.savez");
}

bool NpzReader::Has(const std::string& name) const {
  return zip_name_locate(archive_.get(), (name + ".npy").c_str(), ZIP_FL_ENC_RAW) >= 0;
}

Array NpzReader::Read(const std::string& name) const {
  if (!Has(name)) RefuseFile(fmt::format("it has no array named `{}`", name));
  try {
    return ReadEntry(name + ".npy");
  } catch (const Error& error) {
    RefuseFile(fmt::format("array `{}`: {}", name, error.what()));
  }
}

Array NpzReader::ReadEntry(const std::string& entry) const {
  zip_stat_t stat;
  if (zip_stat(archive_.get(), entry.c_str(), ZIP_FL_ENC_RAW, &stat) != 0) {
    RefuseFile(zip_strerror(archive_.get()));
  }
  if (stat.comp_method != ZIP_CM_STORE && stat.comp_method != ZIP_CM_DEFLATE) {
    RefuseFile("it is compressed in a way that NumPy does not use");
  }
  const uint64_t ratio = stat.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio;
  if (stat.comp_size > file_bytes_ || stat.size > ratio * stat.comp_size) {
    RefuseFile("it claims more bytes than the file can hold");
  }

  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> input(
      zip_fopen_index(archive_.get(), stat.index, 0), zip_fclose);
  if (!input) RefuseFile(zip_strerror(archive_.get()));
  const auto read_some = [&](std::span<std::byte> into) -> size_t {
    const zip_int64_t count = zip_fread(input.get(), into.data(), into.size());
    if (count < 0) RefuseFile(fmt::format("it is corrupt ({})", zip_file_strerror(input.get())));
    return count;
  };
  Array array = ReadNpy(stat.size, [&](std::span<std::byte> into) {
    while (!into.empty()) {
      const size_t count = read_some(into);
      if (count == 0) RefuseFile("it is truncated");
      into = into.subspan(count);
    }
  });
  std::array<std::byte, 1> beyond{};  // libzip compares the checksum when it meets the end.
  if (read_some(beyond) != 0) RefuseFile("it is longer than it claims");
  return array;
}

}  // namespace fovea::files
