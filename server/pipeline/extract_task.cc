#include "fovea/pipeline/extract_task.h"

#include <utility>

#include "fovea/extract/extractor.h"
#include "fovea/extract/work.h"

namespace fovea::server {

bool ExtractTask::CanRunWith(const Task& other) const {
  const auto* const like = dynamic_cast<const ExtractTask*>(&other);
  return like != nullptr && CanShareLaunches(input, like->input) && options == like->options;
}

size_t ExtractTask::MostTogether(const opencl::Tuning& tuning) const {
  return fovea::MostTogether(input.full_size(), options, tuning);
}

std::vector<pool::Result> ExtractTask::Run(std::span<const std::shared_ptr<const Task>> batch,
                                           pool::Workspace& workspace) const {
  const auto task = [&](size_t i) -> auto& { return static_cast<const ExtractTask&>(*batch[i]); };
  std::vector<ExtractInput> inputs(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) inputs[i] = task(i).input;
  const ExtractControl control = {workspace.limit_bytes, workspace.checkpoint,
                                  [&](size_t i, size_t rows, size_t bytes) {
                                    if (task(i).approve) task(i).approve(rows, bytes);
                                  }};
  std::vector<pool::Result> results;
  for (ExtractResult& result : workspace.Get<Extractor>().ExtractEach(inputs, options, control)) {
    if (auto* features = std::get_if<Features>(&result)) {
      results.push_back({std::move(*features)});
    } else if (const auto* decline = std::get_if<JpegDecline>(&result)) {
      results.push_back({*decline});
    } else {
      results.push_back({.error = std::get<Error>(result)});
    }
  }
  return results;
}

}  // namespace fovea::server
