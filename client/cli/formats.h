// What --format and the flags that go with it mean.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "fovea/export/framing.h"
#include "fovea/export/output.h"
#include "fovea/v1/options.pb.h"

namespace fovea::cli {

// As they were typed. One that was not given is empty.
struct FormatFlags {
  std::string format = "npz";
  std::string camera_mode;
  std::string camera_model;
  std::string camera_params;
  std::string camera_id;
  std::string oris;
};

struct Format {
  exports::Settings settings;  // Without the folder and `resume`.
  std::unique_ptr<exports::Output> (*make)(const exports::Settings&) = nullptr;
  exports::Framing framing;
};

// Gives `options` the format's preset, unless they have one, and its conventions. Throws UsageError
// for a malformed flag, or for anything that the format's tool cannot take.
Format ChooseFormat(const FormatFlags& flags, const std::filesystem::path& output,
                    v1::ExtractOptions& options);

}  // namespace fovea::cli
