// Recognises a file by its content.
#pragma once

#include <memory>
#include <string_view>

#include "fovea/image/bytes.h"
#include "fovea/image/reader.h"

namespace fovea::image {

struct Format {
  std::string_view name;
  bool (*matches)(Bytes data);
  std::unique_ptr<Reader> (*open)(Bytes data, const Limits& limits);
};

// Throws if it is no format that can be decoded, and says what it is if that can be told.
const Format& Recognise(Bytes data);

}  // namespace fovea::image
