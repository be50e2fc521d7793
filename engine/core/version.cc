#include "fovea/core/version.h"

namespace fovea {

std::string_view Version() { return FOVEA_VERSION; }

}  // namespace fovea
