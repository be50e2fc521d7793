#include "fovea/image/jpeg_xl_header.h"

#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "fovea/image/boxes.h"
#include "fovea/image/reader.h"

namespace fovea::image {
namespace {

constexpr std::string_view kName = "JPEG XL";
constexpr size_t kMostHeaderBytes = 1 << 16;

// A number is this offset plus as many bits. Two bits before it choose one of four such codes.
struct Code {
  uint32_t offset = 0;
  int bits = 0;
};
using Codes = std::array<Code, 4>;

constexpr Codes kSide = {{{1, 9}, {1, 13}, {1, 18}, {1, 30}}};
constexpr Codes kEnum = {{{0}, {1}, {2, 4}, {18, 6}}};

class Parser {
 public:
  explicit Parser(Bytes codestream) : bytes_(codestream) {}

  JpegXlHeader Parse() && {
    if (Bits(16) != 0x0AFF) ThrowCorrupt(kName, "its codestream has no signature");
    std::tie(header_.width, header_.height) = ImageSize();
    if (const bool is_default = Flag(); is_default) return header_;
    if (const bool has_extra_fields = Flag(); has_extra_fields) {
      header_.orientation = 1 + static_cast<int>(Bits(3));
      if (Flag()) ImageSize();  // The one to show it at.
      if (Flag()) SkipPreview();
      if (Flag()) SkipAnimation();
    }
    std::tie(header_.is_float, header_.bits) = Depth();
    Flag();  // Whether 16 bits suffice while decoding.
    header_.extra_channels = Number({{{0}, {1}, {2, 4}, {1, 12}}});
    for (uint32_t i = 0; i < header_.extra_channels; ++i) ReadExtraChannel();
    Flag();  // Whether it is coded in XYB.
    if (const bool is_srgb = Flag(); is_srgb) return header_;
    Flag();  // Whether an ICC profile follows.
    header_.is_grey = Number(kEnum) == 1;
    return header_;
  }

 private:
  // The least significant comes first.
  uint32_t Bits(int count) {
    uint32_t value = 0;
    for (int i = 0; i < count; ++i, ++at_) {
      if (at_ / 8 >= bytes_.size()) ThrowTruncated(kName);
      value |= (std::to_integer<uint32_t>(bytes_[at_ / 8]) >> at_ % 8 & 1U) << i;
    }
    return value;
  }

  bool Flag() { return Bits(1) != 0; }

  uint32_t Number(const Codes& codes) {
    const Code code = codes.at(Bits(2));
    return code.offset + Bits(code.bits);
  }

  std::pair<uint64_t, uint64_t> ImageSize() {
    constexpr auto kRatios = std::to_array<std::array<int, 2>>(
        {{1, 1}, {12, 10}, {4, 3}, {3, 2}, {16, 9}, {5, 4}, {2, 1}});
    const bool is_small = Flag();
    const auto side = [&]() -> uint64_t { return is_small ? 8 * (1 + Bits(5)) : Number(kSide); };
    const uint64_t height = side();
    const uint32_t ratio = Bits(3);
    return {ratio == 0 ? side() : height * kRatios[ratio - 1][0] / kRatios[ratio - 1][1], height};
  }

  void SkipPreview() {
    const Codes side = Flag() ? Codes{{{16}, {32}, {1, 5}, {33, 9}}}
                              : Codes{{{1, 6}, {65, 8}, {321, 10}, {1345, 12}}};
    Number(side);
    if (const uint32_t ratio = Bits(3); ratio == 0) Number(side);
  }

  // Ticks a second as a fraction, loops, and whether frames have time codes.
  void SkipAnimation() {
    Number({{{100}, {1000}, {1, 10}, {1, 30}}});
    Number({{{1}, {1001}, {1, 8}, {1, 10}}});
    Number({{{0}, {0, 3}, {0, 16}, {0, 32}}});
    Flag();
  }

  // Whether samples are floats, and their bits.
  std::pair<bool, uint32_t> Depth() {
    if (!Flag()) return {false, Number({{{8}, {10}, {12}, {1, 6}}})};
    const uint32_t bits = Number({{{32}, {16}, {24}, {1, 6}}});
    Bits(4);  // Of the exponent.
    return {true, bits};
  }

  void ReadExtraChannel() {
    enum : uint8_t { kAlpha = 0, kSpotColour = 2, kBlack = 4, kColourFilter = 5 };
    const bool is_default = Flag();
    const uint32_t type = is_default ? uint32_t{kAlpha} : Number(kEnum);
    header_.has_alpha |= type == kAlpha;
    header_.has_black |= type == kBlack;
    if (is_default) return;
    Depth();
    Number({{{0}, {3}, {4}, {1, 3}}});  // How far it is subsampled.
    const size_t name_bytes = Number({{{0}, {0, 4}, {16, 5}, {48, 10}}});
    at_ += 8 * name_bytes + (type == kAlpha ? 1 : 0) + (type == kSpotColour ? 64 : 0);
    if (type == kColourFilter) Number({{{1}, {0, 2}, {3, 4}, {19, 8}}});
  }

  Bytes bytes_;
  size_t at_ = 0;  // In bits.
  JpegXlHeader header_;
};

}  // namespace

// A container has the codestream in one box, or in parts that each start with their number.
JpegXlHeader ReadJpegXlHeader(Bytes file) {
  if (!HasAt(file, 4, "JXL ")) return Parser(file).Parse();
  std::string start;
  while (!file.empty() && start.size() < kMostHeaderBytes) {
    const Box box = NextBox(file);
    if (box.type != "jxlc" && box.type != "jxlp") continue;
    start += AsText(From(box.content, box.type == "jxlp" ? 4 : 0)).substr(0, kMostHeaderBytes);
  }
  return Parser(AsBytes(start)).Parse();
}

}  // namespace fovea::image
