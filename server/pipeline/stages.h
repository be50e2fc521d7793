#pragma once

#include <cstddef>

#include "fovea/pipeline/admission.h"
#include "fovea/pipeline/decoders.h"
#include "fovea/pipeline/duration_estimator.h"
#include "fovea/pipeline/intake.h"
#include "fovea/pipeline/jpeg_router.h"
#include "fovea/pipeline/limits.h"
#include "fovea/pool/pool.h"

namespace fovea::server {

struct StageSettings {
  Limits limits;
  size_t host_budget_bytes = size_t{1} << 30;
  Seconds max_queue_wait{5};
  size_t decode_threads = 1;
  JpegDecoding jpeg_decoding = JpegDecoding::kAuto;
  pool::PoolSettings pool;  // Its self-test is filled in.
};

// Throws unless a lane gives right results for every kind of task.
void SelfTest(pool::Workspace& workspace);

// What work passes through, and how long each stage has been taking. Callers reach
// them through a Session. Any thread may call each, and they must outlive sessions and outcomes.
struct Stages {
  explicit Stages(const StageSettings& settings);

  // Host memory that callers hold, in the intake and admitted.
  size_t reserved_bytes() const { return intake.held_bytes() + admission.usage().reserved_bytes; }

  const Limits limits;
  DurationEstimator decoding;
  DurationEstimator extracting;
  DurationEstimator matching;
  DurationEstimator verifying;  // Of verified pairs, with their matching.
  Admission admission;
  Intake intake;
  JpegRouter jpegs;
  pool::Pool pool;
  Decoders decoders;
};

}  // namespace fovea::server
