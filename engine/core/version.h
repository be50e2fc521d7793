#pragma once

#include <string_view>

namespace fovea {

// The release, such as "1.2.3".
std::string_view Version();

}  // namespace fovea
