// The video codecs whose single frames are the pictures and tiles of a HEIF file.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "fovea/core/image.h"
#include "fovea/image/bytes.h"
#include "fovea/image/planes.h"

namespace fovea::image {

struct CodedFrame {
  Bytes configuration;
  Bytes data;
  Size most;  // A frame that is larger is refused before memory is taken for it.
  const std::function<void()>* checkpoint = nullptr;
};

// The planes last only for the call.
using FrameVisitor = std::function<void(const Planes&)>;

struct FrameCodec {
  std::string_view item_type;
  std::string_view configuration_type;
  bool (*is_deep)(Bytes configuration);
  void (*decode)(const CodedFrame& frame, const FrameVisitor& visit);  // On the calling thread.
};

extern const FrameCodec kHevc;
extern const FrameCodec kAv1;

}  // namespace fovea::image
