#pragma once

#include <stdexcept>

namespace fovea::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// The command line is wrong, whatever the images hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fovea::cli
