#pragma once

#include <string>
#include <string_view>

#include "fovea/opencl/discovery.h"

namespace fovea::opencl {

// How kernels walk their data. Both shapes run on any device and share their arithmetic.
enum class KernelShape {
  kGpu,  // Work-groups that cooperate through local memory.
  kCpu,  // Independent work-items with explicit vectors.
};

// Every size that kernels are tuned by. Kernels see those that they need as macros of the same
// names in capitals. The defaults are the GPU shape's: measured on an H100, and within 256
// work-items and 32 KB.
struct Tuning {
  KernelShape shape = KernelShape::kGpu;

  int group_size = 128;     // Work-items a group, where they do not cooperate.
  int team_size = 128;      // Work-items that share a tile or a row.
  int tile_columns = 32;    // A tile of a filter that needs no local memory.
  int tile_rows = 16;       // On a GPU, a team covers a tile in whole rows and at most 32 rounds.
  int part_rows = 1 << 18;  // Rows of a result that are described at once.
  // A result is split if that leaves this much to describe while the rest is downloaded. With 0,
  // downloads never run beside kernels.
  int overlap_bytes = 400000;

  // The sort's sizes are powers of two.
  int sort_run = 64;    // Keys that its first pass ranks together.
  int sort_fan_in = 8;  // Runs that each later pass merges.
  // A list up to this long is bound by launches, so it takes longer runs and merges them at once.
  int short_sort_keys = 1 << 15;
  int short_sort_run = 512;

  int blur_columns = 128;  // A blur tile's width; on a GPU with its halo, and its work-items.
  int blur_rows = 16;      // A blur tile's height; on a GPU 16, a bit of a mark each.
  int blur_at_once_pixels = 100000;  // Octaves up to this size get all their levels in one launch.
  int extrema_rows = 16;             // Rows that a CPU's work-item scans.
  int orient_team = 32;              // Work-items that share a keypoint's orientation.
  int describe_team = 128;           // Work-items that share a keypoint's descriptor.
  int histogram_copies = 8;          // Of each bin, to spread its additions; on a GPU 4 to 16.

  int verify_team = 64;  // Work-items that share RANSAC's trials or a refit; at most 64.

  int window_samples = 8192;  // A larger SURF window takes several teams; on a GPU at most 97^2.

  int shared_pixels = 8 * 640 * 480;  // In all the images that share their launches.
  int as_found_pixels = 1 << 25;      // A larger image is described in the order it is searched.

  int step_samples = 1 << 25;  // For each compute unit, the most work that is queued at once.

  int match_queries = 4;   // Query rows that a SIMD element of the matcher holds at once.
  int match_trains = 16;   // Train rows that it compares them with at once; 4, 8, or on a GPU 16.
  int match_pairs = 32;    // Pairs of ordinary sets that share their launches.
  int verify_pairs = 128;  // Pairs that are verified together.
  int match_ptx = 1;       // 0 keeps an NVIDIA GPU to portable arithmetic.

  // The table's entry for the device's own shape or a given one, held to the device's limits.
  static Tuning For(const DeviceInfo& device);
  static Tuning For(const DeviceInfo& device, KernelShape shape);

  // Sets a field by name, for experiments. Throws Error(kInvalidOption) if there is none.
  void Set(std::string_view name, int value);

  // The fields as options for the OpenCL compiler.
  std::string Defines() const;

  bool operator==(const Tuning&) const = default;
};

}  // namespace fovea::opencl
