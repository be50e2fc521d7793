#pragma once

#include <stdexcept>
#include <string>

namespace fovea {

// The cause of an error. The values are those of fovea.v1.ErrorReason, which explains each.
enum class Reason {
  kInvalidRequest = 1,
  kInvalidOption = 2,
  kInvalidImage = 3,
  kUnsupportedFormat = 4,
  kInvalidMask = 5,
  kInvalidKeypoints = 6,
  kLimitExceeded = 7,
  kNotBuilt = 8,
  kOverloaded = 9,
  kOutOfMemory = 10,
  kDeviceFault = 11,
  kUnavailable = 12,
  kCancelled = 13,
  kDeadlineExceeded = 14,
  kUnauthenticated = 15,
  kInternal = 16,
  kInvalidDescriptors = 17,
};

// What fovea throws. The message is for the user: it names the cause and, if there is one, the
// cure.
class Error : public std::runtime_error {
 public:
  Error(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

}  // namespace fovea
