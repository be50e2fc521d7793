#include "fovea/pool/lanes.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "fovea/opencl/context.h"

namespace fovea::pool {

bool AreAlike(const Job& a, const Job& b) {
  return !a.pair && !b.pair && AreAlike(a.input, b.input) && a.options == b.options;
}

Lanes::Lanes(const opencl::DeviceInfo& info, const opencl::DeviceSettings& settings, size_t count,
             size_t share_bytes)
    : device_(info, settings), share_bytes_(share_bytes) {
  lanes_.reserve(count);
  while (lanes_.size() < count) lanes_.push_back({Extractor(device_), Matcher(device_)});
}

bool Lanes::IsHuge(const Job& job) const {
  constexpr size_t kDeviceBytes = size_t{2} << 30;
  constexpr size_t kImageBytes = size_t{64} << 20;  // With max_size, the host's part is the larger.
  return job.device_bytes > std::min(kDeviceBytes, share_bytes_ / 2) ||
         job.input.image.bytes() > kImageBytes;
}

void Lanes::GiveBack(size_t lane) {
  lanes_[lane].ReleaseMemory();
  device_.context().host_pool().ReleaseIdle();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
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

size_t Lanes::MostTogether(const Job& job) const {
  if (job.pair) return 1;
  const size_t room_bytes = std::min<size_t>(share_bytes_, device_.info().max_allocation_bytes);
  return std::clamp<size_t>(room_bytes / std::max<size_t>(job.device_bytes, 1), 1,
                            lanes_[0].extractor.MostTogether(job.input, job.options));
}

std::vector<Completion> Lanes::Run(size_t lane, const Jobs& jobs, bool whole_device) {
  Lane& own = lanes_[lane];
  const Job& job = *jobs.front();
  const size_t kind =
      job.pair ? std::variant_size_v<AlgorithmOptions> : job.options.algorithm.index();
  const bool reuses_buffers = std::exchange(own.last_kind, kind) == kind;

  std::vector<Completion> completions(jobs.size(), {.device = device_.info().name});
  const Clock::time_point start = Clock::now();
  try {
    if (whole_device) {
      for (Lane& each : lanes_) each.ReleaseMemory();
    } else if (!reuses_buffers &&
               own.device_bytes() + jobs.size() * job.device_bytes > share_bytes_) {
      own.ReleaseMemory();
    }
    if (const std::optional<Pair>& pair = job.pair) {
      completions[0].result = own.matcher.Find(pair->query, pair->train, pair->options, [&] {
        if (const std::optional<Error> gone = job.caller->WhyGone()) throw Error(*gone);
      });
    } else if (jobs.size() == 1) {
      completions[0].result = own.extractor.Extract(job.input, job.options, job.device_bytes);
    } else {
      std::vector<ExtractInput> inputs;
      inputs.reserve(jobs.size());
      for (const auto& each : jobs) inputs.push_back(each->input);
      std::vector<Features> results = own.extractor.ExtractTogether(inputs, job.options);
      for (size_t i = 0; i < jobs.size(); ++i) completions[i].result = std::move(results[i]);
    }
  } catch (const std::exception&) {
    for (Completion& completion : completions) completion.result = CurrentError();
  }
  const Seconds part = Seconds(Clock::now() - start) / jobs.size();
  for (Completion& completion : completions) completion.compute = part;
  if (own.device_bytes() > share_bytes_) own.ReleaseMemory();
  return completions;
}

}  // namespace fovea::pool
