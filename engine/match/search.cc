#include "fovea/match/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "fovea/core/error.h"

namespace fovea {
namespace {

using kernels::Nearest;
using opencl::CeilDiv;
using opencl::RoundUp;

// The bytes that a launch compares for each compute unit: a few milliseconds of a CPU core, and a
// few tens of a small integrated GPU's unit. That is far from any display's watchdog.
constexpr double kLaunchBytesPerUnit = 1 << 28;
// A comparison of shorter rows costs as much as one of these.
constexpr size_t kLeastRowBytes = 32;

// These bound a block's buffers.
constexpr size_t kMostBlockRows = 16384;
constexpr size_t kMostBlockBytes = size_t{16} << 20;
constexpr size_t kMostSlices = 64;
constexpr size_t kBlockStep = 256;  // A whole number of panels and tiles.
constexpr size_t kLeastSliceRows = 32;

// A GPU's driver moves ordinary memory several times slower than we can copy it to pinned memory.
// With sets beyond this size, that is lost in the time of the search.
constexpr size_t kMostStagedBytes = size_t{16} << 20;

size_t MostBlockRows(DescriptorFormat format) {
  return std::min(kMostBlockRows, kMostBlockBytes / format.bytes());
}

bool HasDp4a(const opencl::Context& context) {
  if (!context.info().platform.starts_with("NVIDIA")) return false;
  const cl_uint major = context.device().getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>();
  const cl_uint minor = context.device().getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>();
  return 10 * major + minor >= 61;
}

cl::Program BuildProgram(opencl::Context& context) {
  if (context.tuning().match_ptx != 0 && HasDp4a(context)) {
    return context.Program(
        {"match/nvidia.cl", "match/types.h", "match/words_*.cl", "match/nearest.cl"});
  }
  return context.Program({"match/types.h", "match/words_*.cl", "match/nearest.cl"});
}

}  // namespace

size_t Search::DeviceBytes(const Descriptors& query, const Descriptors& train) {
  const size_t rows = std::max(query.size(), train.size());
  const size_t block_rows = RoundUp(std::min(rows, MostBlockRows(query.format)), kBlockStep);
  // A CPU widens bytes to 16 bits.
  const size_t packed_row_bytes =
      RoundUp(query.format.bytes() * (query.format.type == DescriptorType::kUint8 ? 2 : 1), 4);
  const size_t slices = std::min(kMostSlices, CeilDiv(rows, kLeastSliceRows));
  size_t total = 0;
  for (const size_t bytes :
       {query.bytes.size(), train.bytes.size(), query.size() * sizeof(int32_t),
        query.size() * sizeof(Nearest), block_rows * packed_row_bytes,
        block_rows * packed_row_bytes, block_rows * slices * sizeof(Nearest)}) {
    total += opencl::SizeClass(bytes);
  }
  return total;
}

size_t Search::StagingBytes(const Descriptors& query, const Descriptors& train) {
  size_t total = 0;
  for (const size_t bytes :
       {query.bytes.size(), train.bytes.size(), query.size() * sizeof(Nearest)}) {
    total += std::min(bytes, kMostStagedBytes);
  }
  return total;
}

Search::Search(opencl::Lane& lane) : Search(lane, BuildProgram(lane.context())) {}

Search::Search(opencl::Lane& lane, const cl::Program& program)
    : lane_(lane),
      pack_(program, "match_pack"),
      bytes_(program, "match_bytes"),
      floats_(program, "match_floats"),
      bits_(program, "match_bits"),
      fold_(program, "match_fold") {}

void Search::Upload(const Descriptors& query, const Descriptors& train) {
  const opencl::DeviceInfo& device = lane_.context().info();
  const size_t largest =
      std::max({query.bytes.size(), train.bytes.size(), query.size() * sizeof(Nearest)});
  if (largest > device.max_allocation_bytes) {
    throw Error(
        Reason::kLimitExceeded,
        fmt::format("a set needs a buffer of {} MiB but {} allows {} MiB; match fewer "
                    "descriptors at a time",
                    CeilDiv(largest, 1 << 20), device.name, device.max_allocation_bytes >> 20));
  }
  format_ = query.format;
  query_rows_ = query.size();
  train_rows_ = train.size();
  Send(query.bytes, query_);
  Send(train.bytes, train_);
}

std::byte* Search::Stage(size_t bytes) {
  if (lane_.tuning().shape == opencl::KernelShape::kCpu || bytes > kMostStagedBytes) return nullptr;
  return staging_.emplace_back(lane_.device().AllocateHost(bytes)).get();
}

void Search::Send(std::span<const std::byte> bytes, opencl::Buffer& target) {
  target.Reserve(bytes.size());
  std::byte* const pinned = Stage(bytes.size());
  if (pinned != nullptr) std::memcpy(pinned, bytes.data(), bytes.size());
  lane_.Upload(pinned != nullptr ? pinned : bytes.data(), target, bytes.size());
}

std::vector<Nearest> Search::Forward(const Matcher::Checkpoint& checkpoint) {
  return Run({query_, no_picks_, query_rows_}, {train_, no_picks_, train_rows_}, checkpoint);
}

std::vector<Nearest> Search::Backward(std::span<const int32_t> train_rows,
                                      const Matcher::Checkpoint& checkpoint) {
  Send(std::as_bytes(train_rows), picks_);
  return Run({train_, picks_, train_rows.size()}, {query_, no_picks_, query_rows_}, checkpoint);
}

std::vector<Nearest> Search::Run(const Rows& seekers, const Rows& searched,
                                 const Matcher::Checkpoint& checkpoint) {
  const size_t side = BlockRows();
  const auto block = [&](const Rows& rows, size_t first) {
    return Range{static_cast<int>(first), static_cast<int>(std::min(side, rows.count - first))};
  };
  const size_t bytes = seekers.count * sizeof(Nearest);
  nearest_.Reserve(bytes);
  for (size_t down = 0; down < seekers.count; down += side) {
    Pack(seekers, block(seekers, down), PanelRows(), packed_seekers_);
    for (size_t across = 0; across < searched.count; across += side) {
      if (checkpoint && down + across > 0) {
        lane_.Finish();
        checkpoint();
      }
      Pack(searched, block(searched, across), lane_.tuning().match_trains, packed_searched_);
      SearchBlock(block(seekers, down), block(searched, across));
    }
  }
  std::vector<Nearest> nearest(seekers.count);
  void* const pinned = Stage(bytes);
  lane_.Download(nearest_, pinned != nullptr ? pinned : nearest.data(), bytes);
  if (pinned != nullptr) std::memcpy(nearest.data(), pinned, bytes);
  staging_.clear();
  return nearest;
}

void Search::Pack(const Rows& rows, Range range, int panel_rows, opencl::Buffer& packed) {
  const size_t padded_rows = RoundUp(range.count, panel_rows);
  packed.Reserve(padded_rows * Words() * sizeof(uint32_t));
  lane_.Launch(pack_, lane_.Items(padded_rows), rows.set, rows.picks, range.first, range.count,
               static_cast<int>(format_.bytes()), WordBytes(), panel_rows, packed);
}

void Search::SearchBlock(Range seekers, Range searched) {
  const opencl::Tuning& tuning = lane_.tuning();
  const size_t most_slices = std::min<size_t>(tuning.match_slices, kMostSlices);
  const size_t slice_rows =
      RoundUp(std::max(CeilDiv(searched.count, most_slices), kLeastSliceRows), tuning.match_trains);
  const auto slices = static_cast<int>(CeilDiv(searched.count, slice_rows));
  const size_t items = CeilDiv(seekers.count, PanelRows()) * slices *
                       (tuning.shape == opencl::KernelShape::kGpu ? kernels::kMatchItems : 1);
  by_slice_.Reserve(sizeof(Nearest) * slices * seekers.count);

  opencl::Kernel& kernel = format_.type == DescriptorType::kUint8     ? bytes_
                           : format_.type == DescriptorType::kFloat32 ? floats_
                                                                      : bits_;
  lane_.Launch(kernel, {CeilDiv(items, tuning.team_size), tuning.team_size}, packed_seekers_,
               seekers.count, packed_searched_, searched.count, Words(), slices,
               static_cast<int>(slice_rows), by_slice_);
  lane_.Launch(fold_, lane_.Items(seekers.count), by_slice_, slices, seekers.first, seekers.count,
               searched.first, nearest_);
}

size_t Search::BlockRows() const {
  const double comparisons = kLaunchBytesPerUnit * lane_.context().info().compute_units /
                             static_cast<double>(std::max(format_.bytes(), kLeastRowBytes));
  const size_t rows = std::min(static_cast<size_t>(std::sqrt(comparisons)), MostBlockRows(format_));
  return std::max(rows / kBlockStep, size_t{1}) * kBlockStep;
}

int Search::PanelRows() const {
  constexpr int kCpuLanes = 8;
  const bool gpu = lane_.tuning().shape == opencl::KernelShape::kGpu;
  return lane_.tuning().match_queries * (gpu ? int{kernels::kMatchItems} : kCpuLanes);
}

int Search::WordBytes() const {
  const bool cpu = lane_.tuning().shape == opencl::KernelShape::kCpu;
  return cpu && format_.type == DescriptorType::kUint8 ? 2 : 4;
}

int Search::Words() const { return static_cast<int>(CeilDiv(format_.bytes(), WordBytes())); }

}  // namespace fovea
