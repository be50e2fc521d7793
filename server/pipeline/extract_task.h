#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "fovea/core/input.h"
#include "fovea/core/options.h"
#include "fovea/pool/task.h"

namespace fovea::server {

// Extracts an image's features, whose value is Features or a JpegDecline. Small images with the
// same options share their launches.
struct ExtractTask final : pool::Task {
  std::string_view kind() const override { return NameOf(options.algorithm); }
  bool CanRunWith(const Task& other) const override;
  size_t MostTogether(const opencl::Tuning& tuning) const override;
  std::vector<pool::Result> Run(std::span<const std::shared_ptr<const Task>> batch,
                                pool::Workspace& workspace) const override;

  ExtractInput input;
  std::shared_ptr<const void> input_storage;
  ExtractOptions options;
  // If set, it is told the size of the result before that is made, and may throw an Error.
  std::function<void(size_t rows, size_t bytes)> approve;
};

}  // namespace fovea::server
