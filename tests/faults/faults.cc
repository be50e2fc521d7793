#include "fovea/faults/faults.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>

namespace fovea::testing {
namespace {

namespace fs = std::filesystem;

std::string SetUpLayer() {
  const fs::path folder = fs::temp_directory_path() / ("fovea-faults-" + std::to_string(getpid()));
  setenv("FAULTS_FOLDER", folder.c_str(), 1);
  setenv("OPENCL_LAYERS", FOVEA_FAULT_LAYER, 1);
  setenv("POCL_DEVICES", "pthread pthread", 1);
  return folder;
}

}  // namespace

Faults::Faults() {
  static const std::string kFolder = SetUpLayer();
  folder_ = kFolder + "/";
  fs::create_directories(folder_);
  devices_ = opencl::ChooseDevices(opencl::ListDevices(), "cpu");
}

Faults::~Faults() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Faults::Set(const std::string& fault) const { std::ofstream(folder_ + fault).close(); }

void Faults::Clear(const std::string& fault) const { fs::remove(folder_ + fault); }

bool Faults::Has(const std::string& fault) const { return fs::exists(folder_ + fault); }

void WaitUntil(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(5);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) throw std::runtime_error("it never happened");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace fovea::testing
