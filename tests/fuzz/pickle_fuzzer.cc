// Reading OpenSfM's pickled matches. Whatever is wrong must be a std::runtime_error.

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "fovea/project/pickle.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    fovea::project::Unpickle({reinterpret_cast<const char*>(data), size});
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
