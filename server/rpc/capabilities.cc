#include "fovea/convert/options.h"
#include "fovea/core/version.h"
#include "fovea/extract/extractor.h"
#include "fovea/pipeline/descriptor_set_store.h"
#include "fovea/pipeline/match_job.h"
#include "fovea/rpc/methods.h"
#include "fovea/rpc/responses.h"
#include "fovea/v1/service.pb.h"

namespace fovea::server {
namespace {

void WriteDevice(const pool::DeviceStatus& status, v1::Device& device) {
  const opencl::DeviceInfo& info = status.member.info;
  device.set_index(info.index);
  device.set_name(Presentable(info.name));
  device.set_kind(static_cast<v1::DeviceKind>(info.kind));
  device.set_vendor(Presentable(info.vendor));
  device.set_driver_version(Presentable(info.driver_version));
  device.set_memory_bytes(info.memory_bytes);
  device.set_compute_units(info.compute_units);
  device.set_lanes(status.member.lanes);
  device.set_state(static_cast<v1::DeviceState>(status.state));
  device.set_memory_budget_bytes(status.member.budget_bytes);
}

void WriteLimits(const Backend& backend, v1::Limits& message) {
  const Limits& limits = backend.stages.limits;
  const Admission& admission = backend.stages.admission;
  message.set_max_message_bytes(backend.settings.max_message_bytes);
  message.set_max_image_bytes(limits.image.max_encoded_bytes);
  message.set_max_pixels(limits.image.max_pixels);
  message.set_max_supplied_keypoints(limits.max_supplied_keypoints);
  message.set_max_images_in_flight(limits.max_images_in_flight);
  message.set_max_progressive_scans(limits.image.max_progressive_scans);
  message.set_max_weighted_pixels(limits.max_weighted_pixels);
  message.set_max_upload_bytes(admission.intake_bytes());
  message.set_host_memory_bytes(admission.settings().budget_bytes);
  message.set_max_connections(backend.settings.max_connections);
  message.set_max_calls(backend.settings.max_calls);
  WriteDuration(admission.settings().max_wait, *message.mutable_max_queue_wait());
  WriteDuration(backend.settings.stall_timeout, *message.mutable_stall_timeout());
  message.set_max_held_sets(DescriptorSetStore::kMostSets);
  message.set_max_held_set_bytes(DescriptorSetStore::MostBytes(admission));
  message.set_max_comparisons(MaxComparisons(limits));
}

v1::GetCapabilitiesResponse Describe(const Backend& backend) {
  v1::GetCapabilitiesResponse response;
  response.set_version(std::string(Version()));
  for (const pool::DeviceStatus& status : backend.stages.pool.devices()) {
    WriteDevice(status, *response.add_devices());
  }
  for (const AlgorithmOptions& defaults : BuiltAlgorithms()) {
    v1::Algorithm& algorithm = *response.add_algorithms();
    algorithm.set_name(std::string(NameOf(defaults)));
    convert::WriteOptions({.algorithm = defaults}, *algorithm.mutable_defaults());
  }
  for (const std::string_view name : image::FormatNames()) response.add_formats(std::string(name));
  for (const std::string_view name : PresetNames()) response.add_presets(std::string(name));
  WriteLimits(backend, *response.mutable_limits());
  convert::WriteOptions(MatchOptions(), *response.mutable_match_defaults());
  convert::WriteOptions(VerifyOptions(), *response.mutable_verify_defaults());
  return response;
}

class CapabilitiesCall : public Call {
 public:
  using Call::Call;

 private:
  // The request has no fields, but proxies and clients expect it to be read before the answer.
  void Begin() override {
    ExpectInput(true);
    Read();
  }

  void Proceed() override {
    if (reading()) return;
    Write(Serialize(Describe(backend())));
    Succeed();
  }
};

}  // namespace

std::unique_ptr<Call> MakeCapabilitiesCall(const Call::Place& place) {
  return std::make_unique<CapabilitiesCall>(place);
}

}  // namespace fovea::server
