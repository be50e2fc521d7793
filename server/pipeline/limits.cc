#include "fovea/pipeline/limits.h"

#include <fmt/core.h>

#include "fovea/core/error.h"

namespace fovea::server {

void RequireMemory(std::string_view subject, std::string_view kind, size_t bytes, size_t most_bytes,
                   std::string_view cure) {
  if (bytes <= most_bytes) return;
  throw Error(Reason::kLimitExceeded,
              fmt::format("{0} needs {2} MiB of {1} memory but at most {3} MiB can be had; {4}, or "
                          "raise the server's --{1}-memory",
                          subject, kind, (bytes >> 20) + 1, most_bytes >> 20, cure));
}

}  // namespace fovea::server
