#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/match/matcher.h"
#include "fovea/opencl/device.h"
#include "fovea/pool/job.h"

namespace fovea::pool {

using Jobs = std::vector<std::shared_ptr<const Job>>;

// Whether two jobs can share their launches.
bool AreAlike(const Job& a, const Job& b);

// An open device and its lanes, each of which may keep an equal share of its memory. One thread at
// a time may use each lane.
class Lanes {
 public:
  // Throws an Error if the device does not open.
  Lanes(const opencl::DeviceInfo& info, const opencl::DeviceSettings& settings, size_t count,
        size_t share_bytes);

  const opencl::Device& device() const { return device_; }
  size_t held_bytes(size_t lane) const { return lanes_[lane].device_bytes(); }

  // Whether the memory that a job leaves behind is too much to keep for a job that may never come.
  bool IsHuge(const Job& job) const;
  // Returns a lane's buffers, and all idle host memory, to the system.
  void GiveBack(size_t lane);

  // Tests every algorithm and matching on every lane, which also leaves none with a slow first job.
  void SelfTest();

  // How many jobs like this one a lane runs at once. It does not call the driver.
  size_t MostTogether(const Job& job) const;

  // Runs one job, or several that are alike, each of which is charged an equal part of the time.
  // With `whole_device` no other lane may be in use, and all give up their memory first.
  std::vector<Completion> Run(size_t lane, const Jobs& jobs, bool whole_device);

 private:
  struct Lane {
    Extractor extractor;
    Matcher matcher;
    size_t last_kind = 0;  // Of job: an algorithm's index, or one more for matching.

    size_t device_bytes() const { return extractor.device_bytes() + matcher.device_bytes(); }
    void ReleaseMemory();
  };

  opencl::Device device_;
  size_t share_bytes_;
  std::vector<Lane> lanes_;
};

}  // namespace fovea::pool
