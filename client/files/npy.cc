#include "fovea/files/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "fovea/core/error.h"

namespace fovea::files {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kMaxHeaderBytes = 65535;

struct Header {
  ElementType type;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (3, 5), }, with the keys in any order.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    Header header;
    bool has_type = false;
    bool has_shape = false;
    Expect("{");
    while (!Accept("}")) {
      const std::string_view key = Quoted();
      Expect(":");
      if (key == "descr") {
        ParseType(header);
        has_type = true;
      } else if (key == "fortran_order") {
        header.fortran_order = Accept("True");
        if (!header.fortran_order) Expect("False");
      } else if (key == "shape") {
        header.shape = Tuple();
        has_shape = true;
      } else {
        Malformed();
      }
      Accept(",");
    }
    if (!has_type || !has_shape) Malformed();
    return header;
  }

 private:
  [[noreturn]] static void Malformed() { RefuseFile("its NumPy header is malformed"); }

  static std::optional<size_t> TakeNumber(std::string_view& text) {
    size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc()) return std::nullopt;
    text.remove_prefix(end - text.data());
    return value;
  }

  bool Accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Malformed();
  }

  std::string_view Quoted() {
    Expect("'");
    const size_t end = rest_.find('\'');
    if (end == std::string_view::npos) Malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape Tuple() {
    Shape shape;
    Expect("(");
    while (!Accept(")")) {
      const std::optional<size_t> length = TakeNumber(rest_);
      if (!length) Malformed();
      shape.push_back(*length);
      Accept("L");  // Python 2's long integers.
      Accept(",");
    }
    return shape;
  }

  void ParseType(Header& header) {
    if (Accept("[")) RefuseFile("it is a structured array; save a plain array of numbers");
    const std::string_view name = Quoted();
    if (name.size() < 2) Malformed();
    const char kind = name[1];
    if (kind == 'O') RefuseFile("it holds pickled objects; save a plain array of numbers");
    std::string_view digits = name.substr(2);
    const size_t n = TakeNumber(digits).value_or(0);
    const bool wide = n == 4 || n == 8;
    const bool known = (kind == 'f' && wide) ||
                       ((kind == 'i' || kind == 'u') && (n == 1 || n == 2 || wide)) ||
                       (kind == 'b' && n == 1) || (kind == 'U' && n >= 1 && n <= UINT32_MAX);
    if (!known || !digits.empty()) {
      RefuseFile(fmt::format("its type is {:.16}; save float32, float64 or integers", name));
    }
    header.type = kind == 'U' ? TextOfLength(n) : ElementType{kind, n};
    header.big_endian = name[0] == '>';
  }

  std::string_view rest_;
};

std::string ShapeText(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

// Nothing if it overflows.
std::optional<size_t> DataBytes(const Header& header) {
  size_t bytes = header.type.bytes;
  for (const size_t length : header.shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) return std::nullopt;
  }
  return bytes;
}

void SwapBytes(Array& array) {
  const size_t unit = array.IsText() ? sizeof(char32_t) : array.type.bytes;
  for (size_t at = 0; at < array.data.size(); at += unit) {
    std::ranges::reverse(std::span(array.data).subspan(at, unit));
  }
}

void FromFortranOrder(Array& array) {
  if (array.shape.size() < 2) return;
  if (array.shape.size() > 2) RefuseFile("it has more than two dimensions");
  const size_t rows = array.shape[0];
  const size_t columns = array.shape[1];
  const size_t unit = array.type.bytes;
  std::vector<std::byte> turned(array.data.size());
  for (size_t i = 0; i < array.size(); ++i) {
    std::memcpy(&turned[(i % rows * columns + i / rows) * unit], &array.data[i * unit], unit);
  }
  array.data = std::move(turned);
}

template <typename T>
double Load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(value));
  return static_cast<double>(value);
}

}  // namespace

double Array::NumberAt(size_t index) const {
  const std::byte* at = &data[index * type.bytes];
  if (type.kind == 'f') return type.bytes == 4 ? Load<float>(at) : Load<double>(at);
  const bool is_signed = type.kind == 'i';
  switch (type.bytes) {
    case 1:
      return is_signed ? Load<int8_t>(at) : Load<uint8_t>(at);
    case 2:
      return is_signed ? Load<int16_t>(at) : Load<uint16_t>(at);
    case 4:
      return is_signed ? Load<int32_t>(at) : Load<uint32_t>(at);
    default:
      return is_signed ? Load<int64_t>(at) : Load<uint64_t>(at);
  }
}

std::string Array::AsciiText() const {
  std::string text;
  if (!IsText()) return text;
  for (size_t at = 0; at < data.size(); at += sizeof(char32_t)) {
    const double letter = Load<char32_t>(&data[at]);
    if (letter == 0) break;  // Padding.
    text += letter <= INT8_MAX ? static_cast<char>(letter) : '?';
  }
  return text;
}

std::string Array::Describe() const {
  if (!IsNumeric()) return IsText() ? "text" : "booleans";
  const char* integer = type.kind == 'i' ? "int" : "uint";
  return fmt::format("{}{} of shape {}", type.kind == 'f' ? "float" : integer, 8 * type.bytes,
                     ShapeText(shape));
}

std::string NpyHeader(ElementType type, const Shape& shape) {
  std::string text = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': False, 'shape': {}, }}", type.bytes == 1 ? '|' : '<',
      type.kind, type.kind == 'U' ? type.bytes / sizeof(char32_t) : type.bytes, ShapeText(shape));
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;  // With version, length and newline.
  text.append((kHeaderAlignment - unpadded % kHeaderAlignment) % kHeaderAlignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() % 256),
                                          static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

Array ReadNpy(size_t file_bytes, const std::function<void(std::span<std::byte>)>& read) {
  size_t bytes_left = file_bytes;
  const auto take = [&](size_t count) {
    if (count > bytes_left) RefuseFile("it is truncated");
    std::string text(count, '\0');
    read(std::as_writable_bytes(std::span(text)));
    bytes_left -= count;
    return text;
  };

  if (take(kMagic.size()) != kMagic) RefuseFile("it is not a NumPy array");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) RefuseFile(fmt::format("NumPy format {} is unknown", version));
  const std::string length = take(version == 1 ? 2 : 4);
  uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, length.data(), length.size());
  if (header_bytes > kMaxHeaderBytes) RefuseFile("its NumPy header is too long");
  const Header header = HeaderParser(take(header_bytes)).Parse();
  if (DataBytes(header) != bytes_left) {
    RefuseFile(fmt::format("its {} bytes do not fit the shape {:.64}", bytes_left,
                           ShapeText(header.shape)));
  }

  Array array = {header.type, header.shape, std::vector<std::byte>(bytes_left)};
  read(array.data);
  if (header.big_endian) SwapBytes(array);
  if (header.fortran_order) FromFortranOrder(array);
  return array;
}

void RefuseFile(const std::string& cause) { throw Error(Reason::kInvalidKeypoints, cause); }

}  // namespace fovea::files
