#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "fovea/cli/console.h"
#include "fovea/client/client.h"
#include "fovea/client/local_server.h"

namespace fovea::cli {

// The server that the command line chose.
struct ServerChoice {
  std::string address;  // Empty starts one.
  std::string devices;  // For that one.
  client::Settings settings;
};

// A client of the chosen server, and that server itself if it is our own.
class Session {
 public:
  // Retries are reported on `console`.
  Session(const ServerChoice& choice, Console& console);

  const client::Client& client() const { return client_; }
  const std::string& address() const { return address_; }
  const std::optional<client::LocalServer>& own_server() const { return own_server_; }

 private:
  client::Client Connect(const ServerChoice& choice, Console& console);

  std::optional<client::LocalServer> own_server_;
  std::atomic<bool> has_waited_ = false;  // For a full server, which is said only once.
  std::string address_;
  client::Client client_;
};

}  // namespace fovea::cli
