#pragma once

#include <string>

#include "fovea/load/answer.h"
#include "fovea/load/histogram.h"
#include "fovea/load/payload.h"

namespace fovea::load {

// What became of one image.
struct Sample {
  const Payload* payload = nullptr;
  Clock::time_point due;  // When it was meant to start.
  Clock::time_point finished;
  std::string error_code;  // Empty if it succeeded.
  std::string error_message;
  Answer answer;
};

}  // namespace fovea::load
