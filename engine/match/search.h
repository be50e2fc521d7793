#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fovea/kernels/match/types.h"
#include "fovea/match/matcher.h"
#include "fovea/match/set_cache.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Exhaustive nearest neighbours for a batch of pairs, which share every launch. The table of all
// distances is never stored. After the ratio test few train rows are still wanted, and only those
// look back for the mutual check.
class Search {
 public:
  struct Second {
    int32_t row;
    int32_t sum;
  };

  // For each query row of a pair. There are no seconds unless the options ask for them.
  struct Result {
    std::span<const kernels::Candidate> candidates;
    std::span<const Second> seconds;
  };

  // For one pair on any device, without room for other sets.
  static size_t DeviceBytes(const Descriptors& query, const Descriptors& train);
  static size_t StagingBytes(const Descriptors& query, const Descriptors& train);

  explicit Search(opencl::Lane& lane);

  bool Holds(const SharedSet& set) const { return cache_.Holds(set); }

  // The nearest train rows of each pair's query rows, which stay until the next call. Those that
  // are not negative have passed the mutual check, and the ratio test or very nearly. All sets must
  // have one format, and none may be empty.
  std::vector<Result> Run(std::span<const DescriptorPair> pairs, const MatchOptions& options,
                          size_t cache_bytes);

  // Frees the host memory of the last run.
  void Forget() { staging_.clear(); }

 private:
  struct MatrixKernels {
    opencl::Kernel pack;
    opencl::Kernel search;
    opencl::Kernel search_seconds;
  };

  Search(opencl::Lane& lane, const cl::Program& program);

  std::vector<kernels::MatchPair> Upload(std::span<const DescriptorPair> pairs, size_t cache_bytes);
  void Pack(const Descriptors& set, uint64_t at);
  // Host memory for a transfer, pinned where that pays.
  std::byte* Stage(size_t bytes);
  template <typename Row>
  const Row* Fetch(const opencl::Buffer& buffer, size_t rows);
  kernels::MatchPass PlanPass(bool backward, size_t pairs, size_t seekers, size_t searched) const;
  void Seek(const kernels::MatchPass& pass);

  bool OnMatrixUnits() const;
  int Metric() const;
  int TeamRows() const;
  int WordBytes() const;
  int Words() const;

  opencl::Lane& lane_;
  opencl::Kernel pack_;
  opencl::Kernel gather_;
  opencl::Kernel bytes_;
  opencl::Kernel floats_;
  opencl::Kernel bits_;
  opencl::Kernel cells_;
  opencl::Kernel test_ratio_;
  opencl::Kernel test_mutual_;
  std::optional<MatrixKernels> matrix_;

  DescriptorFormat format_;
  std::vector<HostBlock> staging_;
  SetCache cache_{lane_};
  opencl::Table pairs_{lane_};
  opencl::Buffer unpacked_{lane_};
  opencl::Buffer by_slice_{lane_};
  opencl::Buffer candidates_{lane_};
  opencl::Buffer seconds_{lane_};
  opencl::Buffer pick_counts_{lane_};
  opencl::Buffer picks_{lane_};
  opencl::Buffer gathered_{lane_};
  const opencl::Buffer none_{lane_};
};

}  // namespace fovea
