// What the fuzzers of message sequences share.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace fovea::server {

inline void Require(bool holds) {
  if (!holds) std::abort();
}

// The fuzzer's bytes, followed by zeros.
struct Choices {
  std::string_view rest;

  std::string Bytes(size_t count) {
    const std::string_view bytes = rest.substr(0, count);
    rest.remove_prefix(bytes.size());
    return std::string(bytes);
  }
  unsigned Below(unsigned end) { return static_cast<unsigned char>(Bytes(1)[0]) % end; }
};

}  // namespace fovea::server
