// Image files made in memory, and shorthand for decoding them.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/image/decode.h"
#include "fovea/testing/images.h"

namespace fovea::image {

using Levels = std::vector<uint8_t>;

// `count` bytes of `value`.
std::string BigEndian(uint32_t value, int count);
std::string LittleEndian(uint32_t value, int count);

// An EXIF block that holds a make and an orientation.
std::string Exif(int orientation, bool big_endian = false);

struct JpegStyle {
  bool progressive = false;
  bool arithmetic = false;
  unsigned restart_interval = 0;
  int quality = 100;
  bool optimised = false;  // With Huffman tables of its own.
  // Blocks of each component in an MCU. One component is grey, and three are YCbCr.
  std::vector<Size> sampling = {{2, 2}, {1, 1}, {1, 1}};
  bool rgb = false;  // In place of YCbCr.
};
// The image is its luma, and its chroma is the image at other places.
std::string Jpeg(const testing::TestImage& image, const JpegStyle& style = {});
std::string WithExif(std::string jpeg, const std::string& exif);

std::string PngChunk(std::string_view type, std::string_view content);
// `rows` are packed as PNG packs them. `before` and `after` are chunks around the pixels.
std::string Png(Size size, int bit_depth, int colour_type, std::string_view rows,
                std::string_view before = {}, std::string_view after = {});
std::string Png(const testing::TestImage& image, std::string_view before = {},
                std::string_view after = {});

inline Source File(std::string_view bytes) { return {std::as_bytes(std::span(bytes))}; }

template <typename T>
Source Raw(const std::vector<T>& samples, RawLayout layout) {
  return {std::as_bytes(std::span(samples)), layout};
}

inline Decoded DecodeOnHeap(const Source& source, DecodeOptions options = {}, Limits limits = {}) {
  return Decode(source, options, limits, AllocateOnHeap);
}

// These throw if the image is of the other depth.
Levels LevelsOf(const GreyImage& image);
std::vector<float> DeepLevelsOf(const GreyImage& image);

inline Levels Grey(const Source& source) { return LevelsOf(DecodeOnHeap(source).image); }

// Whether decoding throws an Error with this reason and these words.
::testing::AssertionResult IsRefused(const Source& source, Reason reason, std::string_view words,
                                     Limits limits = {});

}  // namespace fovea::image
