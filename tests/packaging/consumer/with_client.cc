// with_client IMAGE FILE: writes the features of an image, through a server of its own.

#include <iostream>

#include "fovea/client/client.h"
#include "fovea/client/feature_file.h"
#include "fovea/client/local_server.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const fovea::client::LocalServer server;
  const fovea::client::Client client(server.address());
  const fovea::client::Result result = client.Extract({.image = fovea::client::ReadImage(argv[1])});
  fovea::client::WriteFeatureFile(argv[2], result);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
