#pragma once

#include <filesystem>

#include "fovea/cli/named_files.h"
#include "fovea/client/feature_file.h"
#include "fovea/client/request.h"
#include "fovea/core/error.h"

namespace fovea::cli {

// What every image's request has in common.
struct RequestArguments {
  v1::ExtractOptions options;
  std::filesystem::path mask;       // Empty for none.
  std::filesystem::path keypoints;  // Empty for none.

  bool IsEmpty() const { return options.ByteSizeLong() == 0 && mask.empty() && keypoints.empty(); }

  // A request that lacks only its image.
  client::Request Read() const {
    client::Request request = {.options = options};
    if (!mask.empty()) request.mask = client::ReadImage(mask);
    RefuseExport(keypoints);
    if (!keypoints.empty()) request.keypoints = client::ReadKeypoints(keypoints);
    return request;
  }
};

// Whether a failure is the fault of those arguments, whatever the image.
inline bool ConcernsEveryImage(Reason reason) {
  return reason == Reason::kInvalidOption || reason == Reason::kNotBuilt;
}

}  // namespace fovea::cli
