// Reading any file as a list of pairs, and so as a list of lines, either throws an Error or gives
// pairs of the project's images.

#include <cstdint>
#include <string>
#include <vector>

#include "files.h"
#include "fovea/core/error.h"
#include "fovea/pairing/pairing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  static const std::vector<std::string> names = {"a", "b", "a b", "c/d", "b a"};
  const std::string file = fovea::fuzz::AsFile({reinterpret_cast<const char*>(data), size});
  for (const auto [first, second] : fovea::pairing::ReadPairList(file, names).pairs) {
    fovea::fuzz::Require(first < second && second < names.size());
  }
  return 0;
} catch (const fovea::Error&) {
  return 0;
}
