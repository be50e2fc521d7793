#include "fovea/export/hdf5_file.h"

#include <fmt/core.h>
#include <hdf5.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <memory>
#include <utility>

#include "fovea/export/folders.h"
#include "fovea/export/output.h"

namespace fovea::exports {
namespace {

// The library prints its errors unless told not to, in each thread.
void Silence() {
  H5dont_atexit();  // It would try again to close a file that cannot be closed, and crash.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  errno = 0;
}

// The innermost error names the cause.
std::string LastError() {
  const int error_number = errno;
  if (error_number == EWOULDBLOCK) return "it is locked; close the program that is writing to it";
  if (error_number != 0) return CauseOf(error_number);
  std::string cause;
  const auto note = [](unsigned, const H5E_error2_t* error, void* text) -> herr_t {
    *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note, &cause);
  return "HDF5 says: " + cause;
}

// HDF5 would convert a bit at a time. A float16's bits, moved to a float32's places, are a number
// that is this much too small.
constexpr float kHalfScale = 0x1p112F;
constexpr unsigned kHalfShift = 13;

float FromHalf(uint16_t half) {
  constexpr uint32_t kInfinity = 0x7C00;
  const uint32_t bits = half & 0x7FFFU;
  const float magnitude =
      bits >= kInfinity ? NAN : std::bit_cast<float>(bits << kHalfShift) * kHalfScale;
  return half == bits ? magnitude : -magnitude;
}

uint16_t ToHalf(float value) {
  return (std::bit_cast<uint32_t>(value / kHalfScale) + (1U << (kHalfShift - 1))) >> kHalfShift;
}

}  // namespace

class Hdf5File::Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  hid_t operator*() const { return id_; }
  hid_t Release() { return std::exchange(id_, -1); }

 private:
  hid_t id_;
};

Hdf5File::Hdf5File(std::filesystem::path file, Mode mode) : file_(std::move(file)) {
  Silence();
  // Groups in the form of 1.8 are smaller than those of the default, the oldest.
  const Handle access(Check(H5Pcreate(H5P_FILE_ACCESS)));
  Check(H5Pset_libver_bounds(*access, H5F_LIBVER_V18, H5F_LIBVER_LATEST));
  const Handle creation(Check(H5Pcreate(H5P_FILE_CREATE)));
  Check(H5Pset_obj_track_times(*creation, false));
  id_ = Check(
      mode == Mode::kCreate
          ? H5Fcreate(file_.c_str(), H5F_ACC_TRUNC, *creation, *access)
          : H5Fopen(file_.c_str(), mode == Mode::kAdd ? H5F_ACC_RDWR : H5F_ACC_RDONLY, *access));
}

Hdf5File::~Hdf5File() {
  Silence();
  if (id_ >= 0) H5Fclose(id_);
}

bool Hdf5File::Has(const std::string& path) const {
  Silence();
  return H5Lexists(id_, path.c_str(), H5P_DEFAULT) >
         0;  // It fails if a group on the way is missing.
}

std::vector<std::string> Hdf5File::Datasets(size_t most) const {
  Silence();
  struct Search {
    size_t most = 0;
    std::vector<std::string> found;
  } search = {most};
  const auto visit = [](hid_t root, const char* path, const H5L_info_t*, void* state) -> herr_t {
    auto& [limit, found] = *static_cast<Search*>(state);
    const Handle object(H5Oopen(root, path, H5P_DEFAULT));
    if (*object < 0) return -1;
    if (H5Iget_type(*object) == H5I_DATASET) found.emplace_back(path);
    return found.size() < limit ? 0 : 1;
  };
  Check(H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_NATIVE, visit, &search));
  return std::move(search.found);
}

Hdf5File::Shape Hdf5File::ShapeOf(const std::string& dataset) const {
  Silence();
  const Handle data(Check(H5Dopen2(id_, dataset.c_str(), H5P_DEFAULT)));
  const Handle space(Check(H5Dget_space(*data)));
  std::vector<hsize_t> sides(Check(H5Sget_simple_extent_ndims(*space)));
  Check(H5Sget_simple_extent_dims(*space, sides.data(), nullptr));
  return {sides.begin(), sides.end()};
}

bool Hdf5File::HasAttribute(const std::string& path, const char* name) const {
  Silence();
  return Check(H5Aexists_by_name(id_, path.c_str(), name, H5P_DEFAULT)) > 0;
}

std::string Hdf5File::TextAttribute(const std::string& path, const char* name) const {
  if (!HasAttribute(path, name)) return {};
  const Handle attribute(Check(H5Aopen_by_name(id_, path.c_str(), name, H5P_DEFAULT, H5P_DEFAULT)));
  const Handle type(Check(H5Aget_type(*attribute)));
  const Handle space(Check(H5Aget_space(*attribute)));
  if (H5Tis_variable_str(*type) <= 0 || H5Sget_simple_extent_npoints(*space) != 1) return {};
  char* text = nullptr;
  Check(H5Aread(*attribute, *type, static_cast<void*>(&text)));
  const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
  return text == nullptr ? "" : text;
}

std::vector<std::string> Hdf5File::Children(const std::string& group) const {
  Silence();
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* result) -> herr_t {
    static_cast<std::vector<std::string>*>(result)->emplace_back(name);
    return 0;
  };
  Check(H5Literate_by_name(id_, group.c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names,
                           H5P_DEFAULT));
  return names;
}

bool Hdf5File::IsGroup(const std::string& path) const {
  Silence();
  return H5Iget_type(*Handle(Check(H5Oopen(id_, path.c_str(), H5P_DEFAULT)))) == H5I_GROUP;
}

template <typename Element>
std::vector<Element> Hdf5File::ReadAs(int64_t data, int64_t type) const {
  const Handle space(Check(H5Dget_space(data)));
  std::vector<Element> values(Check(H5Sget_simple_extent_npoints(*space)));
  if (!values.empty()) Check(H5Dread(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  return values;
}

std::vector<float> Hdf5File::ReadFloats(const std::string& dataset) const {
  Silence();
  const Handle data(Check(H5Dopen2(id_, dataset.c_str(), H5P_DEFAULT)));
  const Handle type(Check(H5Dget_type(*data)));
  const Handle half(NewHalfType());
  if (Check(H5Tequal(*type, *half)) == 0) return ReadAs<float>(*data, H5T_NATIVE_FLOAT);
  const std::vector<uint16_t> halves = ReadAs<uint16_t>(*data, *half);
  std::vector<float> values(halves.size());
  std::ranges::transform(halves, values.begin(), FromHalf);
  return values;
}

std::vector<int32_t> Hdf5File::ReadIntegers(const std::string& dataset) const {
  Silence();
  const Handle data(Check(H5Dopen2(id_, dataset.c_str(), H5P_DEFAULT)));
  return ReadAs<int32_t>(*data, H5T_NATIVE_INT32);
}

std::optional<uint64_t> Hdf5File::ReadInteger(const std::string& path,
                                              const char* attribute) const {
  if (!HasAttribute(path, attribute)) return std::nullopt;
  const Handle opened(
      Check(H5Aopen_by_name(id_, path.c_str(), attribute, H5P_DEFAULT, H5P_DEFAULT)));
  if (H5Sget_simple_extent_npoints(*Handle(Check(H5Aget_space(*opened)))) != 1) return std::nullopt;
  uint64_t value = 0;
  Check(H5Aread(*opened, H5T_NATIVE_UINT64, &value));
  return value;
}

void Hdf5File::Write(const std::string& dataset, const Shape& shape,
                     std::span<const float> values) {
  Write(dataset, shape, H5T_NATIVE_FLOAT, values.data());
}

void Hdf5File::Write(const std::string& dataset, std::span<const int64_t> values) {
  Write(dataset, {values.size()}, H5T_NATIVE_INT64, values.data());
}

void Hdf5File::Write(const std::string& dataset, std::span<const int32_t> values) {
  Write(dataset, {values.size()}, H5T_NATIVE_INT32, values.data());
}

void Hdf5File::Write(const std::string& dataset, std::span<const int16_t> values) {
  Write(dataset, {values.size()}, H5T_NATIVE_INT16, values.data());
}

void Hdf5File::WriteHalves(const std::string& dataset, std::span<const float> values) {
  Silence();
  std::vector<uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(), ToHalf);
  Write(dataset, {halves.size()}, *Handle(NewHalfType()), halves.data());
}

void Hdf5File::Write(const std::string& dataset, const Shape& shape, int64_t type,
                     const void* values) {
  Silence();
  const Handle link(Check(H5Pcreate(H5P_LINK_CREATE)));
  Check(H5Pset_char_encoding(*link, H5T_CSET_UTF8));
  // Without times, the same features give the same bytes. Groups that HDF5 made on the way would
  // have them.
  const Handle group_creation(Check(H5Pcreate(H5P_GROUP_CREATE)));
  const Handle creation(Check(H5Pcreate(H5P_DATASET_CREATE)));
  Check(H5Pset_obj_track_times(*group_creation, false));
  Check(H5Pset_obj_track_times(*creation, false));
  for (size_t end = dataset.find('/'); end != std::string::npos; end = dataset.find('/', end + 1)) {
    const std::string group = dataset.substr(0, end);
    if (Has(group)) continue;
    Check(H5Gclose(Check(H5Gcreate2(id_, group.c_str(), *link, *group_creation, H5P_DEFAULT))));
  }

  const std::vector<hsize_t> sides(shape.begin(), shape.end());
  const Handle space(
      Check(H5Screate_simple(static_cast<int>(sides.size()), sides.data(), nullptr)));
  Handle data(Check(H5Dcreate2(id_, dataset.c_str(), type, *space, *link, *creation, H5P_DEFAULT)));
  if (values != nullptr) Check(H5Dwrite(*data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  Check(H5Dclose(data.Release()));  // Short values are written only now.
}

void Hdf5File::SetAttribute(const std::string& path, const char* name, float value) {
  SetAttribute(path, name, H5T_NATIVE_FLOAT, &value);
}

void Hdf5File::SetAttribute(const std::string& path, const char* name, const std::string& text) {
  Silence();
  const Handle type(Check(H5Tcopy(H5T_C_S1)));
  Check(H5Tset_size(*type, H5T_VARIABLE));
  Check(H5Tset_cset(*type, H5T_CSET_UTF8));
  const char* const letters = text.c_str();
  SetAttribute(path, name, *type, static_cast<const void*>(&letters));
}

void Hdf5File::SetAttribute(const std::string& path, const char* name, int64_t type,
                            const void* value) {
  Silence();
  const Handle space(Check(H5Screate(H5S_SCALAR)));
  const Handle object(Check(H5Oopen(id_, path.c_str(), H5P_DEFAULT)));
  const Handle attribute(Check(H5Acreate2(*object, name, type, *space, H5P_DEFAULT, H5P_DEFAULT)));
  Check(H5Awrite(*attribute, type, value));
}

void Hdf5File::WriteInteger(const std::string& path, const char* attribute, uint64_t value) {
  SetAttribute(path, attribute, H5T_NATIVE_UINT64, &value);
}

void Hdf5File::Remove(const std::string& path) {
  Silence();
  Check(H5Ldelete(id_, path.c_str(), H5P_DEFAULT));
}

// As h5py describes float16, for which this HDF5 has no name.
int64_t Hdf5File::NewHalfType() const {
  Handle type(Check(H5Tcopy(H5T_IEEE_F32LE)));
  Check(H5Tset_fields(*type, /*spos=*/15, /*epos=*/10, /*esize=*/5, /*mpos=*/0, /*msize=*/10));
  Check(H5Tset_size(*type, sizeof(uint16_t)));
  Check(H5Tset_ebias(*type, 15));
  return type.Release();
}

void Hdf5File::Close() {
  Silence();
  Check(H5Fclose(std::exchange(id_, -1)));
}

int64_t Hdf5File::Check(int64_t result) const {
  if (result >= 0) {
    errno = 0;
    return result;
  }
  const std::string cause = LastError();
  throw OutputError(fmt::format("cannot add to {}: {}", file_.string(), cause));
}

}  // namespace fovea::exports
