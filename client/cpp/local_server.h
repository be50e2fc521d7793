#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fovea::client {

struct LocalServerSettings {
  // As fovea-server's --devices; empty leaves the choice to it.
  std::string devices;
  // Empty takes the fovea-server beside the running program, or else the first on PATH.
  std::filesystem::path program;
  // More of fovea-server's flags.
  std::vector<std::string> arguments;
};

// A fovea-server of this process's own, on a socket that only this user can reach. It stops when
// this object is destroyed or this process ends, however it ends. Its warnings go to standard
// error.
class LocalServer {
 public:
  // Returns once it is serving. Throws Error(kUnavailable) if it cannot be started.
  explicit LocalServer(const LocalServerSettings& settings = {});
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const std::string& address() const { return address_; }
  pid_t pid() const { return pid_; }

  // If the server has ended, how, such as "exited with status 1". Any thread may call it.
  std::optional<std::string> HowItEnded() const;

 private:
  void Stop();

  std::filesystem::path socket_;
  std::string address_;
  pid_t pid_ = -1;
  int lifeline_ = -1;  // The server exits when this pipe closes.
};

}  // namespace fovea::client
