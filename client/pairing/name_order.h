#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace fovea::pairing {

// The names' places in the order in which a person would put them: numbers by value, letters
// whatever their case, and a folder's files together.
std::vector<size_t> OrderByName(std::span<const std::string> names);

}  // namespace fovea::pairing
