#include "fovea/pool/lanes.h"

#include <utility>

namespace fovea::pool {

Lanes::Lanes(const opencl::DeviceInfo& info, const opencl::DeviceSettings& settings, size_t count,
             size_t share_bytes)
    : device_(info, settings), share_bytes_(share_bytes) {
  lanes_.reserve(count);
  while (lanes_.size() < count) lanes_.push_back({Extractor(device_)});
}

void Lanes::SelfTest() {
  for (Lane& lane : lanes_) {
    for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) lane.extractor.SelfTest(algorithm);
  }
}

Completion Lanes::Run(size_t lane, const Job& job, bool whole_device) {
  Extractor& extractor = lanes_[lane].extractor;
  const size_t algorithm = job.options.algorithm.index();
  const bool reuses_buffers = std::exchange(lanes_[lane].last_algorithm, algorithm) == algorithm;

  Completion completion{.device = device_.info().name};
  const Clock::time_point start = Clock::now();
  try {
    if (whole_device) {
      for (Lane& each : lanes_) each.extractor.ReleaseMemory();
    } else if (!reuses_buffers && extractor.device_bytes() + job.device_bytes > share_bytes_) {
      extractor.ReleaseMemory();
    }
    completion.result = extractor.Extract(job.input, job.options, job.device_bytes);
  } catch (const std::exception&) {
    completion.result = CurrentError();
  }
  completion.compute = Clock::now() - start;
  if (extractor.device_bytes() > share_bytes_) extractor.ReleaseMemory();
  return completion;
}

}  // namespace fovea::pool
