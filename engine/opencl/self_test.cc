#include "fovea/opencl/self_test.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "fovea/core/version.h"
#include "fovea/kernels/embedded.h"
#include "fovea/opencl/context.h"

namespace fovea::opencl {
namespace {

constexpr size_t kSmallGroup = 64;

std::string WithDriver(const DeviceInfo& device) {
  return fmt::format("{} (driver: {} {})", device.name, device.platform, device.driver_version);
}

std::string KeyOf(const Tuning& tuning, const SelfTest& test) {
  size_t sources = 0;
  for (const kernels::File& file : kernels::EmbeddedFiles())
    sources = 31 * sources + std::hash<std::string_view>()(file.text);
  return fmt::format("self-test {} {} {:x} {}", test.name, Version(), sources, tuning.Defines());
}

std::string Difference(const Tuning& used, const Tuning& first) {
  if (used.shape != first.shape) {
    return fmt::format("the kernels that are shaped for a {}",
                       used.shape == KernelShape::kGpu ? "GPU" : "CPU");
  }
  return used.team_size != first.team_size ? "smaller work-groups" : "portable arithmetic";
}

}  // namespace

const Tuning& TrustedTuning(const Device& device, std::span<const SelfTest> tests) {
  Verdicts& verdicts = device.context().verdicts();
  if (!verdicts.enabled() || device.on_trial()) return device.tuning();
  std::vector<std::pair<const Tuning*, const SelfTest*>> failures;
  for (const Tuning& tuning : verdicts.tunings()) {
    const auto failed = std::ranges::find_if(
        tests, [&](const SelfTest& test) { return verdicts.Of(device, tuning, test).has_value(); });
    if (failed != tests.end()) {
      failures.emplace_back(&tuning, &*failed);
      continue;
    }
    for (const auto& [worse, test] : failures) {
      verdicts.WorkAround(*worse, *test,
                          Difference(tuning, device.tuning()) + ", which passed, will be used");
    }
    return tuning;
  }
  const auto [tuning, test] = failures.front();
  const auto [last_tuning, last_test] = failures.back();
  const std::string first = verdicts.Of(device, *tuning, *test).value_or("");
  const std::string last = verdicts.Of(device, *last_tuning, *last_test).value_or("");
  RequireRight(device.info(), test->name,
               first == last ? first
                             : fmt::format("{}; with {}: {}", first,
                                           Difference(*last_tuning, *tuning), last));
  return *tuning;
}

bool Passes(const Device& device, const Tuning& trusted, const SelfTest& test) {
  Verdicts& verdicts = device.context().verdicts();
  if (!verdicts.enabled() || device.on_trial() || !verdicts.Of(device, trusted, test)) return true;
  verdicts.WorkAround(trusted, test, "the host will do that work");
  return false;
}

void RequireRight(const DeviceInfo& device, std::string_view test, const Fault& fault) {
  if (!fault) return;
  throw Error(Reason::kDeviceFault,
              fmt::format("{} gives wrong results or none in the self-test \"{}\": {}; update the "
                          "driver, or choose another device with --devices",
                          WithDriver(device), test, *fault));
}

Verdicts::Verdicts(const DeviceInfo& info, const Tuning& first, const ProgramCache& cache,
                   bool enabled)
    : info_(info), cache_(cache) {
  if (!enabled) return;
  tunings_.push_back(first);
  const bool has_ptx = info.platform.starts_with("NVIDIA");
  const auto add = [&](Tuning tuning) {
    if (has_ptx) tuning.match_ptx = 0;
    if (std::ranges::find(tunings_, tuning) == tunings_.end()) tunings_.push_back(tuning);
  };
  DeviceInfo small = info;
  small.max_work_group_size = std::min(info.max_work_group_size, kSmallGroup);
  add(first);
  if (first.shape == KernelShape::kCpu) add(Tuning::For(info, KernelShape::kGpu));
  add(Tuning::For(small, KernelShape::kGpu));
  if (first.shape == KernelShape::kGpu) add(Tuning::For(info, KernelShape::kCpu));
}

Verdicts::Verdict& Verdicts::Find(const Tuning& tuning, const SelfTest& test) {
  const std::scoped_lock lock(mutex_);
  return verdicts_[{test.name, std::ranges::find(tunings_, tuning) - tunings_.begin()}];
}

Fault Verdicts::Of(const Device& device, const Tuning& tuning, const SelfTest& test) {
  Verdict& verdict = Find(tuning, test);
  const std::scoped_lock lock(verdict.mutex);
  if (verdict.reached) return verdict.fault;
  const std::string key = KeyOf(tuning, test);
  if (const auto cached = cache_.Load(key)) {
    if (!cached->empty()) verdict.fault.emplace(cached->begin(), cached->end());
  } else {
    try {
      verdict.fault = test.run(device.OnTrial(tuning));
    } catch (const Error& error) {
      // A lost context or a lack of memory says nothing about the kernels.
      if (error.reason() != Reason::kUnavailable) throw;
      verdict.fault = error.what();
      verdict.lasting = false;
    }
    if (!verdict.fault) cache_.Store(key, {});
  }
  verdict.reached = true;
  return verdict.fault;
}

void Verdicts::WorkAround(const Tuning& tuning, const SelfTest& test, std::string_view how) {
  Verdict& verdict = Find(tuning, test);
  const std::scoped_lock lock(verdict.mutex);
  if (!verdict.fault || std::exchange(verdict.reported, true)) return;
  const std::string& fault = *verdict.fault;
  if (verdict.lasting) cache_.Store(KeyOf(tuning, test), {fault.begin(), fault.end()});
  spdlog::warn("{} failed the self-test \"{}\", so {}. The fault: {}", WithDriver(info_), test.name,
               how, fault);
}

}  // namespace fovea::opencl
