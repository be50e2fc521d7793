#include "fovea/image/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "fovea/core/error.h"

namespace fovea::image {

Size CheckedSize(uint32_t width, uint32_t height, const Limits& limits) {
  if (width == 0 || height == 0) {
    throw Error(Reason::kInvalidImage,
                fmt::format("the image is {}x{}, so it has no pixels", width, height));
  }
  // Whatever is configured, a pixel's index must fit an int.
  const uint64_t limit = std::min<uint64_t>(limits.max_pixels, std::numeric_limits<int>::max());
  const uint64_t pixels = uint64_t{width} * height;
  if (pixels > limit) {
    throw Error(Reason::kLimitExceeded,
                fmt::format("the image is {}x{}, which is {} pixels, and the limit is {}; shrink "
                            "it, or raise the server's limit",
                            width, height, pixels, limit));
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

std::string Printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return safe;
}

void ThrowTruncated(std::string_view format) {
  throw Error(Reason::kInvalidImage,
              fmt::format("the {} file is truncated: it ends before its last pixel; check that it "
                          "was copied whole",
                          format));
}

void ThrowCorrupt(std::string_view format, std::string_view cause) {
  throw Error(Reason::kInvalidImage, fmt::format("the {} file is corrupt: {}", format, cause));
}

void ThrowUnsupported(std::string_view variant, std::string_view cure) {
  throw Error(Reason::kUnsupportedFormat, fmt::format("{} is not supported; {}", variant, cure));
}

}  // namespace fovea::image
