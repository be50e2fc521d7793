#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fovea/core/error.h"
#include "fovea/core/features.h"
#include "fovea/core/geometry.h"
#include "fovea/core/image.h"
#include "fovea/core/matches.h"
#include "fovea/core/options.h"
#include "fovea/pipeline/admission.h"

namespace fovea::server {

struct Timings {
  Seconds decode{};
  Seconds queue{};  // Waiting for a decoding thread and for a device.
  Seconds compute{};
};

struct ImageResult {
  Features features;
  Size size;
  int exif_orientation = 1;
  ExtractOptions options;
  bool readable = false;
  std::vector<std::string> warnings;
};

struct PairResult {
  std::vector<Match> matches;
  std::vector<Neighbour> seconds;
  MatchOptions options;
  std::optional<VerifyOptions> verify;
  TwoViewGeometry geometry;  // With `verify`.
};

// The answer to one request: an error, or else a result and how it came about.
struct Outcome {
  std::shared_ptr<Ticket> ticket;  // Keep the outcome until its last byte has been sent.
  std::string id;
  std::optional<Error> error;
  bool blamed = false;  // The request seems to fault devices, and must not be sent again.
  std::string device;
  Timings timings;
  ImageResult image;  // The one that the call is for.
  PairResult pair;
};

}  // namespace fovea::server
