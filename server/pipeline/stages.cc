#include "fovea/pipeline/stages.h"

#include "fovea/extract/extractor.h"
#include "fovea/jpeg/self_test.h"
#include "fovea/match/matcher.h"

namespace fovea::server {
namespace {

// A small CPU's times for a pixel, so that a new server errs towards a short queue.
constexpr Seconds kFirstDecodeGuess{10e-9};
constexpr Seconds kFirstComputeGuess{200e-9};

AdmissionSettings AdmissionFor(const StageSettings& settings) {
  size_t lanes = 0;
  for (const pool::Member& member : settings.pool.members) lanes += member.lanes;
  return {settings.host_budget_bytes, settings.max_queue_wait, settings.pool.max_queued_tasks,
          lanes};
}

pool::PoolSettings WithSelfTest(pool::PoolSettings settings, bool decodes_jpeg) {
  settings.self_test = [decodes_jpeg](pool::Workspace& workspace) {
    SelfTest(workspace);
    if (decodes_jpeg) WarmUpJpegDecoder(workspace.device());
  };
  return settings;
}

}  // namespace

void SelfTest(pool::Workspace& workspace) {
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    workspace.Get<Extractor>().SelfTest(algorithm);
  }
  workspace.Get<Matcher>().SelfTest();
}

Stages::Stages(const StageSettings& settings)
    : limits(settings.limits),
      decoding(kFirstDecodeGuess),
      extracting(kFirstComputeGuess),
      matching(kFirstComputeGuess),
      verifying(kFirstComputeGuess),
      admission(AdmissionFor(settings)),
      intake(admission.intake_bytes(), admission.settings().stall_limit,
             [this] { return admission.RoomForStreams(); }),
      jpegs(settings.jpeg_decoding, settings.pool.members),
      pool(WithSelfTest(settings.pool, jpegs.uses_devices())),
      decoders(settings.decode_threads) {}

}  // namespace fovea::server
