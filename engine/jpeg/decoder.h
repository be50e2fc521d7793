#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "fovea/core/host_memory.h"
#include "fovea/core/image.h"
#include "fovea/core/staged_jpeg.h"
#include "fovea/opencl/lane.h"

namespace fovea {

// Decodes staged JPEGs on a lane, to the pixels that libjpeg-turbo gives, or declines them. The
// images of a batch share its launches, whatever their sizes and tables, and it never waits.
class JpegDecoder {
 public:
  struct Item {
    StagedJpeg jpeg;
    size_t pixels_offset = 0;  // A multiple of 8.
  };

  // Whether a device has the work-groups and the local memory for the kernels.
  static bool RunsOn(const opencl::DeviceInfo& device);
  // Of the pixels that come out.
  static Size SizeOf(const StagedJpeg& jpeg);
  // What an image adds to the decoder's buffers: at most its image::StagingNeed.
  static size_t DeviceBytes(const StagedJpeg& jpeg);

  explicit JpegDecoder(opencl::Lane& lane);

  // Writes the unpadded pixels of 1 to opencl::kMostImages images. A declined image gets pixels
  // too, which are black if its scan could not be followed.
  void Decode(std::span<const Item> items, const opencl::Memory& pixels);

  // Queues the download of the last batch's verdicts, which the lane's next wait completes.
  void RequestVerdicts();
  std::optional<JpegDecline> VerdictOf(size_t item) const;

 private:
  opencl::Lane& lane_;
  cl::Program program_;
  opencl::Kernel guess_{program_, "jpeg_guess"};
  opencl::Kernel link_{program_, "jpeg_link"};
  opencl::Kernel chain_{program_, "jpeg_chain"};
  opencl::Kernel index_{program_, "jpeg_index"};
  opencl::Kernel pixels_{program_, "jpeg_pixels"};
  opencl::Kernel contrast_{program_, "jpeg_contrast"};
  opencl::Table rows_{lane_};
  opencl::Buffer staged_{lane_};
  opencl::Buffer states_{lane_};
  opencl::Buffer links_{lane_};
  opencl::Buffer leaps_{lane_};
  opencl::Buffer entries_{lane_};
  opencl::Buffer blocks_{lane_};
  opencl::Buffer verdicts_{lane_};
  HostBlock host_verdicts_;
  uint32_t count_ = 0;
};

}  // namespace fovea
