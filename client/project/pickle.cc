#include "fovea/project/pickle.h"

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include "fovea/files/atomic_file.h"
#include "fovea/files/system.h"

namespace fovea::project {
namespace {

// The opcodes, as Python's pickletools names them.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kShortBinUnicode = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

void Require(bool holds) {
  if (!holds) throw std::runtime_error("it is not a pickled dictionary of arrays of matches");
}

// Any Python object. A dictionary's items are its keys and values in turn, and an instance's are
// its constructor's arguments and then its state.
struct Object {
  Opcode type = kNone;  // One of those that make it.
  int32_t number = 0;
  std::string_view text;
  std::vector<const Object*> items;

  const Object& operator[](size_t index) const {
    Require(index < items.size());
    return *items[index];
  }
};

class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  bool AtEnd() const { return rest_.empty(); }

  const Object& NextDictionary() {
    for (Opcode opcode{}; (opcode = Take<Opcode>()) != kStop;) Run(opcode);
    const Object& dictionary = Pop();
    Require(dictionary.type == kEmptyDict);
    return dictionary;
  }

 private:
  void Run(Opcode opcode) {
    switch (opcode) {
      case kProto:
        Take(1);
        return;
      case kFrame:
        Take(sizeof(uint64_t));
        return;
      case kMark:
        return marks_.push_back(stack_.size());
      case kNone:
      case kEmptyDict:
      case kEmptyList:
      case kEmptyTuple:
        return Push({opcode});
      case kNewTrue:
      case kNewFalse:
        return Push({kBinInt, opcode == kNewTrue ? 1 : 0});
      case kBinInt1:
        return Push({kBinInt, Take<uint8_t>()});
      case kBinInt2:
        return Push({kBinInt, Take<uint16_t>()});
      case kBinInt:
        return Push({kBinInt, Take<int32_t>()});
      case kShortBinBytes:
      case kShortBinUnicode:
        return Push({kBinBytes, 0, Take(Take<uint8_t>())});
      case kBinBytes:
      case kBinUnicode:
        return Push({kBinBytes, 0, Take(Take<uint32_t>())});
      case kGlobal:
        for (int line = 0; line < 2; ++line) Take(rest_.find('\n') + 1);
        return Push({kGlobal});
      case kStackGlobal:
        return Push({kGlobal, 0, {}, PopMany(2)});
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return Push({kTuple, 0, {}, PopMany(opcode - kTuple1 + 1)});
      case kTuple:
        return Push({kTuple, 0, {}, PopMany(SinceMark())});
      case kReduce:
        return Push({kReduce, 0, {}, {PopMany(2)[1]}});
      case kBuild:
      case kAppend:
        return Extend(1);
      case kSetItem:
        return Extend(2);
      case kAppends:
      case kSetItems:
        return Extend(SinceMark());
      case kMemoize:
        return Remember(memo_.size());
      case kBinPut:
        return Remember(Take<uint8_t>());
      case kLongBinPut:
        return Remember(Take<uint32_t>());
      case kBinGet:
        return Recall(Take<uint8_t>());
      case kLongBinGet:
        return Recall(Take<uint32_t>());
      default:
        Require(false);
    }
  }

  std::string_view Take(size_t count) {
    Require(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <typename Number>
  Number Take() {
    Number number{};
    Take(sizeof(number)).copy(reinterpret_cast<char*>(&number), sizeof(number));
    return number;
  }

  void Push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }

  Object& Top() {
    Require(!stack_.empty());
    return *stack_.back();
  }

  const Object& Pop() { return *PopMany(1)[0]; }

  std::vector<const Object*> PopMany(size_t count) {
    Require(count <= stack_.size());
    const auto top = std::span(stack_).last(count);
    std::vector<const Object*> popped(top.begin(), top.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  size_t SinceMark() {
    Require(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void Extend(size_t count) {
    for (const Object* item : PopMany(count)) Top().items.push_back(item);
  }

  void Remember(size_t key) { memo_[key] = &Top(); }

  void Recall(size_t key) {
    Require(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  std::string_view rest_;
  std::deque<Object> objects_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, Object*> memo_;
};

// An array's state is (version, shape, dtype, is in Fortran's order, bytes).
std::vector<std::array<int32_t, 2>> RowsOfArray(const Object& state) {
  const Object& shape = state[1];
  const std::string_view bytes = state[4].text;
  if (bytes.empty() && shape[0].number == 0) return {};
  const std::string_view type = state[2][0][0].text;
  Require(type == "i4" || type == "u4" || type == "i8" || type == "u8");
  Require(state[2].items.size() == 1 || state[2][1][1].text == "<");
  const size_t width = type[1] - '0';
  const size_t count = bytes.size() / (2 * width);
  Require(shape[1].number == 2 && std::cmp_equal(shape[0].number, count));
  std::vector<std::array<int32_t, 2>> rows(count);
  for (size_t row = 0; row < count; ++row) {
    for (size_t side = 0; side < 2; ++side) {
      const size_t index = state[3].number != 0 ? side * count + row : 2 * row + side;
      std::memcpy(&rows[row][side], &bytes[index * width], sizeof(int32_t));
    }
  }
  return rows;
}

std::vector<std::array<int32_t, 2>> RowsOf(const Object& value) {
  if (value.type == kReduce) return RowsOfArray(value[1]);
  Require(value.type == kEmptyList);
  std::vector<std::array<int32_t, 2>> rows;
  for (const Object* item : value.items) {
    const Object& row = *item;
    Require(row[0].type == kBinInt && row[1].type == kBinInt);
    rows.push_back({row[0].number, row[1].number});
  }
  return rows;
}

class Pickler {
 public:
  std::string Pickle(const PickledMatches& matches) && {
    BeginDictionary();
    for (const auto& [name, pair] : matches) {
      Sized(kBinUnicode, std::span(name));
      Array(pair.rows);
      Put({kSetItem});
    }
    Put({kStop});
    BeginDictionary();
    for (const auto& [name, pair] : matches) {
      if (!pair.stamp) continue;
      Sized(kBinUnicode, std::span(name));
      Sized(kBinBytes, std::span(&*pair.stamp, 1));
      Put({kSetItem});
    }
    Put({kStop});
    return std::move(bytes_);
  }

 private:
  void BeginDictionary() { Put({kProto, 3, kEmptyDict}); }

  // numpy.ndarray(0), which is then given its state. NumPy's own way names a module that has moved.
  void Array(std::span<const std::array<int32_t, 2>> rows) {
    Global("ndarray");
    Put({kBinInt1, 0, kTuple1, kReduce, kMark, kBinInt1, 1});
    Number(kBinInt, rows.size());
    Put({kBinInt1, 2, kTuple2});
    Global("dtype");
    Put({kBinUnicode, 2, 0, 0, 0, 'i', '4', kTuple1, kReduce, kNewFalse});
    Sized(kBinBytes, rows);
    Put({kTuple, kBuild});
  }

  void Put(std::initializer_list<uint8_t> bytes) { bytes_.append(bytes.begin(), bytes.end()); }

  void Global(std::string_view name) {
    Put({kGlobal});
    bytes_ += fmt::format("numpy\n{}\n", name);
  }

  void Number(Opcode opcode, uint32_t number) {
    Put({opcode});
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
  }

  template <typename Element>
  void Sized(Opcode opcode, std::span<const Element> elements) {
    Number(opcode, elements.size_bytes());
    bytes_.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
  }

  std::string bytes_;
};

using GzFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

std::string Gunzip(const std::filesystem::path& file) {
  const GzFile input(gzopen(file.c_str(), "rbe"), gzclose);
  if (!input) throw std::runtime_error(files::LastSystemError());
  std::string bytes;
  std::array<char, 1U << 16U> buffer{};
  for (int count = 0; (count = gzread(input.get(), buffer.data(), buffer.size())) > 0;) {
    bytes.append(buffer.data(), count);
  }
  int status = Z_OK;
  gzerror(input.get(), &status);
  if (status != Z_OK) throw std::runtime_error("it is truncated or corrupt");
  return bytes;
}

}  // namespace

PickledMatches Unpickle(std::string_view bytes) {
  Unpickler unpickler(bytes);
  PickledMatches matches;
  const Object& arrays = unpickler.NextDictionary();
  for (size_t i = 0; i < arrays.items.size(); i += 2) {
    Require(arrays[i].type == kBinBytes);
    matches[std::string(arrays[i].text)].rows = RowsOf(arrays[i + 1]);
  }
  if (unpickler.AtEnd()) return matches;
  const Object& stamps = unpickler.NextDictionary();
  for (size_t i = 0; i < stamps.items.size(); i += 2) {
    const auto pair = matches.find(std::string(stamps[i].text));
    Require(pair != matches.end() && stamps[i + 1].text.size() == sizeof(uint64_t));
    std::memcpy(&pair->second.stamp.emplace(), stamps[i + 1].text.data(), sizeof(uint64_t));
  }
  return matches;
}

PickledMatches ReadPickledMatches(const std::filesystem::path& file) {
  try {
    return Unpickle(Gunzip(file));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}; remove it to match its pairs again",
                                         file.string(), error.what()));
  }
}

void WritePickledMatches(const std::filesystem::path& file, const PickledMatches& matches) {
  const std::string bytes = Pickler().Pickle(matches);
  files::AtomicFile output(file);
  GzFile zipped(gzdopen(dup(fileno(output.stream())), "wb1"), gzclose);
  if (!zipped || gzfwrite(bytes.data(), bytes.size(), 1, zipped.get()) != 1 ||
      gzclose(zipped.release()) != Z_OK) {
    output.Fail(errno);
  }
  output.Commit();
}

}  // namespace fovea::project
