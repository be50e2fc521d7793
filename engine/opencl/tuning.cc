#include "fovea/opencl/tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "fovea/core/error.h"

namespace fovea::opencl {
namespace {

struct Field {
  std::string_view name;
  int Tuning::* member;
};

constexpr auto kFields = std::to_array<Field>({
    {"group_size", &Tuning::group_size},
    {"team_size", &Tuning::team_size},
    {"tile_columns", &Tuning::tile_columns},
    {"tile_rows", &Tuning::tile_rows},
    {"sort_run", &Tuning::sort_run},
    {"sort_fan_in", &Tuning::sort_fan_in},
    {"short_sort_keys", &Tuning::short_sort_keys},
    {"short_sort_run", &Tuning::short_sort_run},
    {"blur_columns", &Tuning::blur_columns},
    {"blur_rows", &Tuning::blur_rows},
    {"blur_at_once_pixels", &Tuning::blur_at_once_pixels},
    {"extrema_rows", &Tuning::extrema_rows},
    {"orient_team", &Tuning::orient_team},
    {"describe_team", &Tuning::describe_team},
    {"histogram_copies", &Tuning::histogram_copies},
    {"verify_team", &Tuning::verify_team},
    {"window_samples", &Tuning::window_samples},
    {"as_found_pixels", &Tuning::as_found_pixels},
    {"match_queries", &Tuning::match_queries},
    {"match_trains", &Tuning::match_trains},
    {"match_ptx", &Tuning::match_ptx},
});

constexpr Tuning kCpuTuning = {
    .shape = KernelShape::kCpu,
    .group_size = 16,
    .team_size = 1,
    .tile_columns = 512,
    .tile_rows = 16,
    .overlap_bytes = 0,
    .short_sort_keys = 0,
    .blur_columns = 1024,
    .blur_rows = 64,
    .blur_at_once_pixels = 0,
    .orient_team = 1,
    .describe_team = 1,
    .histogram_copies = 1,
    .verify_team = 1,
    .window_samples = 1 << 30,
    .shared_pixels = 0,  // A launch is nothing beside its arithmetic.
    .match_queries = 2,
    .match_trains = 4,
    .match_pairs = 1,
};

// The GPU blur's tile must be wider than its halo.
constexpr size_t kLeastGpuGroup = 64;
constexpr size_t kLeastGpuLocalBytes = 16 << 10;

}  // namespace

Tuning Tuning::For(const DeviceInfo& device) {
  return For(device, device.kind == DeviceKind::kCpu ? KernelShape::kCpu : KernelShape::kGpu);
}

Tuning Tuning::For(const DeviceInfo& device, KernelShape shape) {
  // The CPU shape needs neither work-groups nor local memory, so it runs on anything.
  const bool cooperate = shape == KernelShape::kGpu &&
                         device.max_work_group_size >= kLeastGpuGroup &&
                         device.local_memory_bytes >= kLeastGpuLocalBytes;
  Tuning tuning = cooperate ? Tuning() : kCpuTuning;
  const int most =
      static_cast<int>(std::bit_floor(std::min<size_t>(device.max_work_group_size, 1024)));
  for (int* items :
       {&tuning.group_size, &tuning.team_size, &tuning.orient_team, &tuning.describe_team}) {
    *items = std::min(*items, most);
  }
  if (cooperate) {
    const bool roomy = device.local_memory_bytes >= 2 * kLeastGpuLocalBytes;
    tuning.blur_columns = roomy ? std::min(tuning.blur_columns, most) : int{kLeastGpuGroup};
  } else {
    tuning.verify_pairs = static_cast<int>(device.compute_units);  // A pair's refits take one core.
  }
  return tuning;
}

void Tuning::Set(std::string_view name, int value) {
  for (const Field& field : kFields) {
    if (field.name == name) {
      this->*field.member = value;
      return;
    }
  }
  throw Error(Reason::kInvalidOption, fmt::format("there is no tuning value \"{}\"", name));
}

std::string Tuning::Defines() const {
  std::string defines = fmt::format("-DGPU_SHAPE={:d}", shape == KernelShape::kGpu);
  for (const Field& field : kFields) {
    std::string macro(field.name);
    for (char& letter : macro) letter = static_cast<char>(std::toupper(letter));
    defines += fmt::format(" -D{}={}", macro, this->*field.member);
  }
  return defines;
}

}  // namespace fovea::opencl
