// The little of HDF5 that is needed. Failures throw OutputError. One thread at a time may call it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fovea::exports {

// Objects are named by paths such as "a/b/c".
class Hdf5File {
 public:
  enum class Mode { kRead, kAdd, kCreate };
  using Shape = std::vector<uint64_t>;

  // While it is open for reading, no other program that uses HDF5 can open it for writing.
  Hdf5File(std::filesystem::path file, Mode mode);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  bool Has(const std::string& path) const;
  std::vector<std::string> Datasets(size_t most = SIZE_MAX) const;
  Shape ShapeOf(const std::string& dataset) const;
  bool HasAttribute(const std::string& path, const char* name) const;
  // Empty unless it is a string as h5py writes one.
  std::string TextAttribute(const std::string& path, const char* name) const;
  // Numbers of any type, row by row.
  std::vector<float> ReadFloats(const std::string& dataset) const;
  std::vector<int32_t> ReadIntegers(const std::string& dataset) const;
  // The names of what a group holds. The root is "/".
  std::vector<std::string> Children(const std::string& group) const;
  bool IsGroup(const std::string& path) const;
  // Nothing if there is no such attribute.
  std::optional<uint64_t> ReadInteger(const std::string& path, const char* attribute) const;

  // These make the groups on the way, too.
  void Write(const std::string& dataset, const Shape& shape, std::span<const float> values);
  void Write(const std::string& dataset, std::span<const int64_t> values);
  void Write(const std::string& dataset, std::span<const int32_t> values);
  void Write(const std::string& dataset, std::span<const int16_t> values);
  // As float16, for values from 0 to 1.
  void WriteHalves(const std::string& dataset, std::span<const float> values);
  void SetAttribute(const std::string& path, const char* name, float value);
  void SetAttribute(const std::string& path, const char* name, const std::string& text);
  void WriteInteger(const std::string& path, const char* attribute, uint64_t value);
  void Remove(const std::string& path);

  // Only if this succeeds is the file sound.
  void Close();

 private:
  class Handle;

  void Write(const std::string& dataset, const Shape& shape, int64_t type, const void* values);
  void SetAttribute(const std::string& path, const char* name, int64_t type, const void* value);
  template <typename Element>
  std::vector<Element> ReadAs(int64_t data, int64_t type) const;
  int64_t NewHalfType() const;
  int64_t Check(int64_t result) const;

  std::filesystem::path file_;
  int64_t id_ = -1;
};

}  // namespace fovea::exports
