// NumPy's .npy format: a header, which is a Python dictionary, and then the elements.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace fovea::files {

struct ElementType {
  char kind = 'u';  // NumPy's letter: f, i or u for numbers, b for booleans, U for UTF-32 text.
  size_t bytes = 1;

  bool operator==(const ElementType&) const = default;
};

inline constexpr ElementType kBool = {'b', 1};
inline constexpr ElementType kUint8 = {'u', 1};
inline constexpr ElementType kInt32 = {'i', 4};
inline constexpr ElementType kFloat32 = {'f', 4};
inline constexpr ElementType kFloat64 = {'f', 8};
constexpr ElementType TextOfLength(size_t letters) { return {'U', letters * sizeof(char32_t)}; }

using Shape = std::vector<size_t>;

// An array in C order and this machine's byte order.
struct Array {
  ElementType type;
  Shape shape;
  std::vector<std::byte> data;

  size_t size() const { return data.size() / type.bytes; }
  bool IsText() const { return type.kind == 'U'; }
  bool IsNumeric() const { return !IsText() && type != kBool; }
  double NumberAt(size_t index) const;
  // Other letters become '?'. Empty for any other array.
  std::string AsciiText() const;
  // Such as "float64 of shape (3, 2)".
  std::string Describe() const;
};

// What goes before the elements of a little-endian array in C order.
std::string NpyHeader(ElementType type, const Shape& shape);

// Reads a file of `file_bytes` through `read`, which must fill its argument or throw. It allocates
// no more than twice that. Throws through RefuseFile.
Array ReadNpy(size_t file_bytes, const std::function<void(std::span<std::byte>)>& read);

// Throws Error(kInvalidKeypoints).
[[noreturn]] void RefuseFile(const std::string& cause);

}  // namespace fovea::files
