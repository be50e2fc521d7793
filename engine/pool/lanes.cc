#include "fovea/pool/lanes.h"

#include <utility>

namespace fovea::pool {

Lanes::Lanes(const opencl::DeviceInfo& info, const opencl::DeviceSettings& settings, size_t count,
             size_t share_bytes)
    : device_(info, settings), share_bytes_(share_bytes) {
  lanes_.reserve(count);
  while (lanes_.size() < count) lanes_.push_back({Extractor(device_), Matcher(device_)});
}

void Lanes::SelfTest() {
  for (Lane& lane : lanes_) {
    for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) lane.extractor.SelfTest(algorithm);
    lane.matcher.SelfTest();
  }
}

void Lanes::Lane::ReleaseMemory() {
  extractor.ReleaseMemory();
  matcher.ReleaseMemory();
}

Completion Lanes::Run(size_t lane, const Job& job, bool whole_device) {
  Lane& own = lanes_[lane];
  const size_t kind =
      job.pair ? std::variant_size_v<AlgorithmOptions> : job.options.algorithm.index();
  const bool reuses_buffers = std::exchange(own.last_kind, kind) == kind;

  Completion completion{.device = device_.info().name};
  const Clock::time_point start = Clock::now();
  try {
    if (whole_device) {
      for (Lane& each : lanes_) each.ReleaseMemory();
    } else if (!reuses_buffers && own.device_bytes() + job.device_bytes > share_bytes_) {
      own.ReleaseMemory();
    }
    if (const std::optional<Pair>& pair = job.pair) {
      completion.result = own.matcher.Find(pair->query, pair->train, pair->options, [&] {
        if (const std::optional<Error> gone = job.caller->WhyGone()) throw Error(*gone);
      });
    } else {
      completion.result = own.extractor.Extract(job.input, job.options, job.device_bytes);
    }
  } catch (const std::exception&) {
    completion.result = CurrentError();
  }
  completion.compute = Clock::now() - start;
  if (own.device_bytes() > share_bytes_) own.ReleaseMemory();
  return completion;
}

}  // namespace fovea::pool
