#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "fovea/pool/caller.h"

namespace fovea::server {

// Paths of PEM files. TLS is off without a certificate, and mutual with a client CA.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

struct RpcSettings {
  std::string listen = "127.0.0.1:50051";
  size_t threads = 1;
  uint64_t max_message_bytes = uint64_t{32} << 20;
  uint32_t max_connections = 1024;
  uint32_t max_calls = 1024;
  pool::Seconds stall_timeout{60};
  TlsFiles tls;
  std::string token_file;
  int shared_memory_fd = -1;
};

}  // namespace fovea::server
