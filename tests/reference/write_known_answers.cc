// Usage: write_known_answers KERNELS_FOLDER
//
// Rewrites the self-test's answers with this device's results. Run it only where reference_test and
// tests/parity pass.

#include <filesystem>
#include <fstream>

#include "fovea/extract/self_test.h"

int main(int argc, char** argv) {
  using namespace fovea;  // NOLINT(google-build-using-namespace)
  if (argc != 2) return 2;
  const opencl::DeviceInfo info = opencl::ChooseDevices(opencl::ListDevices(), "auto").front();
  Extractor extractor(opencl::Device(info, {.tuning = opencl::Tuning::For(info)}));
  for (const AlgorithmOptions& algorithm : BuiltAlgorithms()) {
    std::ofstream file(std::filesystem::path(argv[1]) / NameOf(algorithm) / "known_answers.txt");
    if (!(file << KnownAnswers(extractor, algorithm))) return 1;
  }
}
