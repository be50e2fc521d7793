#include "fovea/match/search.h"

#include <algorithm>
#include <cstring>

namespace fovea {
namespace {

using kernels::Candidate;
using kernels::Nearest;
using opencl::CeilDiv;
using opencl::RoundUp;

constexpr size_t kWordBytes = 4;
constexpr size_t kMostTeamRows = 256;

// More slices keep a GPU busy with one pair, and a slice in a CPU's cache. Their results take
// memory.
constexpr size_t kMostSlices = 64;
constexpr size_t kMostSliceResults = size_t{3} << 18;
constexpr size_t kTeamsPerUnit = 64;
constexpr size_t kCachedSliceBytes = size_t{256} << 10;

// A GPU's driver moves ordinary memory several times slower than we can copy it to pinned memory.
// With sets beyond this size, that is lost in the time of the search.
constexpr size_t kMostStagedBytes = size_t{16} << 20;

// Ten times the major version, plus the minor; 0 unless PTX is to be used.
cl_uint ComputeCapability(const opencl::Lane& lane) {
  const opencl::Context& context = lane.context();
  if (lane.tuning().match_ptx == 0 || !context.info().platform.starts_with("NVIDIA")) return 0;
  return 10 * context.device().getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>() +
         context.device().getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>();
}

cl::Program PortableProgram(const opencl::Lane& lane) {
  constexpr cl_uint kHasDp4a = 61;
  if (ComputeCapability(lane) >= kHasDp4a) {
    return lane.Program({"match/nvidia.cl", "match/types.h", "match/pass.cl", "match/words_*.cl",
                         "match/pack.cl", "match/search.cl", "match/decide.cl"});
  }
  return lane.Program({"match/types.h", "match/pass.cl", "match/words_*.cl", "match/pack.cl",
                       "match/search.cl", "match/decide.cl"});
}

size_t PackedBytes(size_t rows, size_t words) {
  return RoundUp(rows, kernels::kMatchPadRows) * words * kWordBytes;
}

// The bound for match_test_ratio, with room for any rounding.
float SumRatio(const MatchOptions& options, DescriptorType type) {
  if (options.ratio == 0) return 0;
  const double exact = IsHamming(type) ? options.ratio : options.ratio * options.ratio;
  return static_cast<float>(std::max(exact * 1.00001, 1e-30));
}

}  // namespace

size_t Search::DeviceBytes(const Descriptors& query, const Descriptors& train) {
  const bool bytes = query.format.type == DescriptorType::kUint8;
  // A CPU widens bytes to 16 bits, which is no less than matrix units fill them up to.
  const size_t words =
      bytes ? CeilDiv(query.format.bytes(), 2) + 1 : CeilDiv(query.format.bytes(), 4);
  const size_t seekers = RoundUp(query.size(), kMostTeamRows);
  const size_t picks = RoundUp(std::min(query.size(), train.size()), kMostTeamRows);
  size_t total = 0;
  for (const size_t part :
       {PackedBytes(query.size(), words) + PackedBytes(train.size(), words),
        sizeof(kernels::MatchPair), std::max(query.bytes.size(), train.bytes.size()),
        std::clamp(kMostSliceResults, seekers, kMostSlices * seekers) * sizeof(Nearest),
        seekers * sizeof(Candidate), seekers * sizeof(Second), (1 + train.size()) * sizeof(int32_t),
        picks * sizeof(int32_t), PackedBytes(picks, words)}) {
    total += opencl::SizeClass(part);
  }
  return total;
}

size_t Search::StagingBytes(const Descriptors& query, const Descriptors& train) {
  return std::min(query.bytes.size(), kMostStagedBytes) +
         std::min(train.bytes.size(), kMostStagedBytes) +
         RoundUp(query.size(), kMostTeamRows) * (sizeof(Candidate) + sizeof(Second));
}

Search::Search(opencl::Lane& lane) : Search(lane, PortableProgram(lane)) {
  constexpr cl_uint kHasByteMatrices = 80;
  if (lane.tuning().shape == opencl::KernelShape::kGpu &&
      ComputeCapability(lane) >= kHasByteMatrices) {
    const cl::Program program = lane.Program({"match/types.h", "match/pass.cl", "match/matrix.cl"});
    matrix_.emplace(MatrixKernels{{program, "match_pack_matrix"},
                                  {program, "match_matrix"},
                                  {program, "match_matrix_seconds"}});
  }
}

Search::Search(opencl::Lane& lane, const cl::Program& program)
    : lane_(lane),
      pack_(program, "match_pack"),
      gather_(program, "match_gather"),
      bytes_(program, "match_bytes"),
      floats_(program, "match_floats"),
      bits_(program, "match_bits"),
      cells_(program, "match_cells"),
      test_ratio_(program, "match_test_ratio"),
      test_mutual_(program, "match_test_mutual") {}

template <typename Row>
const Row* Search::Fetch(const opencl::Buffer& buffer, size_t rows) {
  std::byte* const host = Stage(rows * sizeof(Row));
  lane_.Download(buffer, host, rows * sizeof(Row));
  return reinterpret_cast<const Row*>(host);
}

std::vector<Search::Result> Search::Run(std::span<const DescriptorPair> pairs,
                                        const MatchOptions& options, size_t cache_bytes) {
  format_ = pairs.front().query->format;
  const std::vector<kernels::MatchPair> table = Upload(pairs, cache_bytes);
  pairs_.Set(table);
  const size_t count = pairs.size();
  const int queries = std::ranges::max(table, {}, &kernels::MatchPair::query_rows).query_rows;
  const int trains = std::ranges::max(table, {}, &kernels::MatchPair::train_rows).train_rows;
  kernels::MatchPass forward = PlanPass(false, count, queries, trains);
  forward.second_rows = int{options.second_nearest};
  const kernels::MatchPass backward = PlanPass(true, count, std::min(queries, trains), queries);

  const size_t rows = count * forward.seeker_rows;
  candidates_.Reserve(rows * sizeof(Candidate));
  if (options.second_nearest) seconds_.Reserve(rows * sizeof(Second));
  by_slice_.Reserve(count * sizeof(Nearest) *
                    std::max(size_t{1} * forward.slices * forward.seeker_rows,
                             size_t{1} * backward.slices * backward.seeker_rows));
  if (options.mutual) {
    const size_t counts_bytes = count * (size_t{1} + trains) * sizeof(int32_t);
    pick_counts_.Reserve(counts_bytes);
    picks_.Reserve(count * backward.seeker_rows * sizeof(int32_t));
    if (!OnMatrixUnits()) gathered_.Reserve(count * PackedBytes(backward.seeker_rows, Words()));
    lane_.Clear(pick_counts_, counts_bytes);
  }

  Seek(forward);
  lane_.Launch(test_ratio_, lane_.Items(rows), forward, pairs_, by_slice_, Metric(),
               SumRatio(options, format_.type), trains, backward.seeker_rows, pick_counts_,
               options.mutual ? picks_ : none_, candidates_, seconds_);
  if (options.mutual) {
    const opencl::Grid picks = lane_.Items(count * backward.seeker_rows);
    if (!OnMatrixUnits())
      lane_.Launch(gather_, picks, backward, pairs_, cache_.buffer(), pick_counts_, picks_,
                   gathered_);
    Seek(backward);
    lane_.Launch(test_mutual_, picks, backward, by_slice_, pick_counts_, picks_,
                 forward.seeker_rows, int{options.two_way_ratio && options.ratio != 0},
                 candidates_);
  }

  const auto* const candidates = Fetch<Candidate>(candidates_, rows);
  const auto* const seconds = options.second_nearest ? Fetch<Second>(seconds_, rows) : nullptr;
  std::vector<Result> results(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * forward.seeker_rows;
    results[i].candidates = {candidates + first, pairs[i].query->size()};
    if (seconds != nullptr) results[i].seconds = {seconds + first, pairs[i].query->size()};
  }
  return results;
}

std::vector<kernels::MatchPair> Search::Upload(std::span<const DescriptorPair> pairs,
                                               size_t cache_bytes) {
  std::vector<SharedSet> sets;
  for (const DescriptorPair& pair : pairs) sets.insert(sets.end(), {pair.query, pair.train});
  const std::vector<SharedSet> missing = cache_.Place(
      sets, [&](const Descriptors& set) { return PackedBytes(set.size(), Words()); }, cache_bytes);
  const auto at = [&](const SharedSet& set) { return cache_.offset_bytes(set) / kWordBytes; };
  for (const SharedSet& set : missing) unpacked_.Reserve(set->bytes.size());
  for (const SharedSet& set : missing) Pack(*set, at(set));

  std::vector<kernels::MatchPair> table;
  table.reserve(pairs.size());
  for (const auto& [query, train] : pairs) {
    table.push_back(
        {at(query), at(train), static_cast<int>(query->size()), static_cast<int>(train->size())});
  }
  return table;
}

void Search::Pack(const Descriptors& set, uint64_t at) {
  const size_t bytes = set.bytes.size();
  const void* source = set.bytes.data();
  if (lane_.tuning().shape == opencl::KernelShape::kGpu && bytes <= kMostStagedBytes) {
    source = std::memcpy(Stage(bytes), source, bytes);
  }
  lane_.Upload(source, unpacked_, bytes);
  const opencl::Grid grid = lane_.Items(RoundUp(set.size(), kernels::kMatchPadRows), 2 * bytes);
  const auto rows = static_cast<int>(set.size());
  const auto row_bytes = static_cast<int>(format_.bytes());
  if (matrix_ && OnMatrixUnits()) {
    lane_.Launch(matrix_->pack, grid, unpacked_, rows, row_bytes, cache_.buffer(), at);
  } else {
    lane_.Launch(pack_, grid, unpacked_, rows, row_bytes, WordBytes(), Words(),
                 int{Metric() == kernels::kMatchBytes}, cache_.buffer(), at);
  }
}

std::byte* Search::Stage(size_t bytes) {
  const bool pins = lane_.tuning().shape == opencl::KernelShape::kGpu && bytes <= kMostStagedBytes;
  return staging_.emplace_back(pins ? lane_.device().AllocateHost(bytes) : AllocateOnHeap(bytes))
      .get();
}

kernels::MatchPass Search::PlanPass(bool backward, size_t pairs, size_t seekers,
                                    size_t searched) const {
  const size_t seeker_rows = RoundUp(seekers, std::max<int>(TeamRows(), kernels::kMatchPadRows));
  const size_t teams = pairs * seeker_rows / TeamRows();
  const size_t wanted = lane_.tuning().shape == opencl::KernelShape::kGpu
                            ? CeilDiv(kTeamsPerUnit * lane_.context().info().compute_units, teams)
                            : CeilDiv(PackedBytes(searched, Words()), kCachedSliceBytes);
  const size_t most = std::clamp<size_t>(kMostSliceResults / (pairs * seeker_rows), 1, kMostSlices);
  const size_t slice_rows =
      RoundUp(CeilDiv(searched, std::min(wanted, most)),
              OnMatrixUnits() ? kernels::kMatrixBlockRows : kernels::kMatchPadRows);
  return {backward,
          0,
          static_cast<int>(pairs),
          Words(),
          static_cast<int>(seeker_rows),
          static_cast<int>(CeilDiv(searched, slice_rows)),
          static_cast<int>(slice_rows)};
}

void Search::Seek(const kernels::MatchPass& pass) {
  const opencl::Tuning& tuning = lane_.tuning();
  const size_t teams = size_t{1} * pass.pairs * pass.slices * (pass.seeker_rows / TeamRows());
  const size_t items =
      teams * (tuning.shape == opencl::KernelShape::kGpu ? kernels::kMatchItems : 1);
  // Comparing two rows of 32 words takes about as long as a sample.
  const double samples =
      static_cast<double>(teams) * TeamRows() * pass.slice_rows * (pass.words + 8) / 40;
  const opencl::Grid grid = {CeilDiv(items, tuning.team_size), tuning.team_size, 0, samples};
  if (matrix_ && OnMatrixUnits()) {
    return lane_.Launch(pass.second_rows != 0 ? matrix_->search_seconds : matrix_->search, grid,
                        pass, pairs_, cache_.buffer(), pick_counts_, picks_, by_slice_);
  }
  opencl::Kernel& kernel = Metric() == kernels::kMatchBytes    ? bytes_
                           : Metric() == kernels::kMatchFloats ? floats_
                           : Metric() == kernels::kMatchBits   ? bits_
                                                               : cells_;
  lane_.Launch(kernel, grid, pass, pairs_, cache_.buffer(), pick_counts_, gathered_, by_slice_);
}

// Shorter rows would be mostly zeros there.
bool Search::OnMatrixUnits() const {
  constexpr size_t kRowBytes = kernels::kMatrixWords * kWordBytes;
  return matrix_ && Metric() == kernels::kMatchBytes && format_.bytes() >= kRowBytes / 2 &&
         format_.bytes() <= kRowBytes;
}

int Search::Metric() const {
  if (format_.type == DescriptorType::kUint8) return kernels::kMatchBytes;
  if (format_.type == DescriptorType::kTwoBit) return kernels::kMatchCells;
  return format_.type == DescriptorType::kFloat32 ? kernels::kMatchFloats : kernels::kMatchBits;
}

int Search::TeamRows() const {
  constexpr int kSimdWidth = 8;
  if (OnMatrixUnits()) return kernels::kMatrixTeamRows;
  const bool gpu = lane_.tuning().shape == opencl::KernelShape::kGpu;
  return lane_.tuning().match_queries * (gpu ? int{kernels::kMatchItems} : kSimdWidth);
}

int Search::WordBytes() const {
  const bool cpu = lane_.tuning().shape == opencl::KernelShape::kCpu;
  return cpu && Metric() == kernels::kMatchBytes ? 2 : 4;
}

int Search::Words() const {
  if (OnMatrixUnits()) return kernels::kMatrixWords + 1;
  return static_cast<int>(CeilDiv(format_.bytes(), WordBytes())) +
         (Metric() == kernels::kMatchBytes ? 1 : 0);
}

}  // namespace fovea
