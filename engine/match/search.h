#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fovea/kernels/match/types.h"
#include "fovea/match/matcher.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Exhaustive nearest neighbours between two sets on a device, in either direction. The table of all
// distances is never stored: it is walked in square blocks, a launch each.
class Search {
 public:
  static size_t DeviceBytes(const Descriptors& query, const Descriptors& train);
  static size_t StagingBytes(const Descriptors& query, const Descriptors& train);

  explicit Search(opencl::Lane& lane);

  // Neither set may be empty, and both must stay until Forward returns.
  void Upload(const Descriptors& query, const Descriptors& train);

  // The nearest train rows of every query row, and the nearest query rows of some train rows.
  std::vector<kernels::Nearest> Forward(const Matcher::Checkpoint& checkpoint);
  std::vector<kernels::Nearest> Backward(std::span<const int32_t> train_rows,
                                         const Matcher::Checkpoint& checkpoint);

 private:
  // Rows of a set: all of them, or those that `picks` lists.
  struct Rows {
    const opencl::Buffer& set;
    const opencl::Buffer& picks;
    size_t count;
  };
  struct Range {
    int first;
    int count;
  };

  Search(opencl::Lane& lane, const cl::Program& program);

  std::vector<kernels::Nearest> Run(const Rows& seekers, const Rows& searched,
                                    const Matcher::Checkpoint& checkpoint);
  // Pinned memory for a transfer of this size, until the run ends; null where it would not pay.
  std::byte* Stage(size_t bytes);
  void Send(std::span<const std::byte> bytes, opencl::Buffer& target);
  void Pack(const Rows& rows, Range range, int panel_rows, opencl::Buffer& packed);
  void SearchBlock(Range seekers, Range searched);

  size_t BlockRows() const;
  int PanelRows() const;
  int WordBytes() const;
  int Words() const;

  opencl::Lane& lane_;
  opencl::Kernel pack_;
  opencl::Kernel bytes_;
  opencl::Kernel floats_;
  opencl::Kernel bits_;
  opencl::Kernel fold_;

  DescriptorFormat format_;
  size_t query_rows_ = 0;
  size_t train_rows_ = 0;
  std::vector<HostBlock> staging_;
  opencl::Buffer query_{lane_};
  opencl::Buffer train_{lane_};
  opencl::Buffer picks_{lane_};
  const opencl::Buffer no_picks_{lane_};
  opencl::Buffer packed_seekers_{lane_};
  opencl::Buffer packed_searched_{lane_};
  opencl::Buffer by_slice_{lane_};
  opencl::Buffer nearest_{lane_};
};

}  // namespace fovea
