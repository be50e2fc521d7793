// Where `fovea extract` puts its results. docs/exports.md describes each format.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "fovea/export/cameras.h"

namespace fovea::client {
struct Result;
}  // namespace fovea::client

namespace fovea::exports {

// The output can take no more images. Any other exception from a Writer fails its image alone.
class OutputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Strings, since a million std::filesystem::path objects take gigabytes.
struct Input {
  std::string file;
  std::string name;  // Its own name, or its path inside the folder that was given.
};

// Making one inspects what is already in the folder, and throws if that cannot be added to. The
// functions are called in the order in which they stand here.
class Output {
 public:
  enum class Presence {
    kAbsent,
    kReplaceable,
    kFinal,  // A tool's matches may refer to its features by number.
  };
  enum class Writing {
    kLight,    // Writers run on any threads.
    kHeavy,    // Likewise, and they are worth a core each.
    kInOrder,  // One at a time, in the order of the inputs, so that every run gives the same file.
  };
  using Writer = std::function<void(const client::Result&)>;

  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual Writing writing() const { return Writing::kLight; }

  virtual Presence Find(const Input& input) const = 0;

  // Only if there is something to write. `skipped` are the inputs that stay as they are.
  virtual void Open(std::span<const Input> wanted, std::span<const Input> skipped) = 0;

  // Sees an image's file on its way to the server, while other images' Writers run. `input`
  // outlives the Writer.
  virtual Writer Begin(const Input& input, std::string_view bytes) = 0;

  // However the run went; it is `whole` if no image is missing. Returns what the user must be told,
  // if anything. Throws if what was written is lost.
  virtual std::string Close(bool /*whole*/) { return {}; }
};

enum class AngleUnit { kRadians, kDegrees };

struct Settings {
  std::filesystem::path folder;
  size_t descriptor_length = 0;
  std::string descriptor_kind;
  bool resume = false;  // Whether what an unfinished run left is to be used.
  CameraSettings cameras;
  AngleUnit oris = AngleUnit::kRadians;
  std::function<void(std::string_view)> warn;  // Any thread may call it.
};

// All but the first take stored pixels without OpenCV's bias, and COLMAP's only SIFT as bytes.
std::unique_ptr<Output> MakeNpzFiles(const Settings& settings);
std::unique_ptr<Output> MakeColmapText(const Settings& settings);
std::unique_ptr<Output> MakeColmapDatabase(const Settings& settings);
std::unique_ptr<Output> MakeHlocFile(const Settings& settings);
std::unique_ptr<Output> MakeOpenSfmFolder(const Settings& settings);

}  // namespace fovea::exports
