#include <cstdio>
#include <exception>

#include "fovea/app/serve.h"

int main(int argc, char** argv) {
  using namespace fovea::server;
  constexpr int kWrongUsage = 2;
  try {
    const Resources resources = WithinContainer(MachineResources());
    const std::optional<Settings> settings = ReadSettings({argv + 1, argv + argc}, resources);
    return settings ? Serve(*settings, resources) : 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fovea-server: %s\n", error.what());
    return kWrongUsage;
  }
}
