// What the client's unit and end-to-end tests share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "fovea/client/request.h"
#include "fovea/core/error.h"

namespace fovea::client {

// A new folder that is removed with everything in it.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  // Of everything in it, hidden or not, sorted.
  std::vector<std::string> Names() const;

 private:
  std::filesystem::path path_;
};

std::string Contents(const std::filesystem::path& file);

// A result whose every value is random.
Result RandomResult(size_t rows, DescriptorFormat format, bool supplied, unsigned seed = 1);

// `rows` rows of `features` from `first` on, as a server sends them.
v1::FeatureChunk ChunkOf(const Features& features, size_t first, size_t rows);

::testing::AssertionResult SameFeatures(const Features& a, const Features& b);

// Whether `action` throws an Error with this reason, whose message contains `text`.
::testing::AssertionResult Fails(const std::function<void()>& action, Reason reason,
                                 const std::string& text);

}  // namespace fovea::client
