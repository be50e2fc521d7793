#include <cstdio>
#include <exception>

#include "fovea/app/serve.h"

int main(int argc, char** argv) {
  namespace server = fovea::server;
  constexpr int kWrongUsage = 2;
  try {
    const server::Resources resources = server::WithinContainer(server::MachineResources());
    const auto settings = server::ReadSettings({argv + 1, argv + argc}, resources);
    return settings ? server::Serve(*settings, resources) : 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "fovea-server: %s\n", error.what());
    return kWrongUsage;
  }
}
