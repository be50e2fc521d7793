// How a Client reaches its server, and how long it keeps trying.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "fovea/core/error.h"

namespace fovea::client {

// Every file is PEM.
struct TlsSettings {
  std::filesystem::path ca_file;    // Who may vouch for the server; empty trusts the system's list.
  std::filesystem::path cert_file;  // With key_file, this client's identity for mutual TLS.
  std::filesystem::path key_file;
  std::string server_name;  // The name in the server's certificate, if not that of its address.
};

// Only failures that may pass are retried: a lost connection, or a server that is full or stopping.
struct RetrySettings {
  // Retries in a row without an answer, and retries of any one image. Waiting for a full server
  // uses up none, so only Settings::timeout or on_retry ends that.
  unsigned max_retries = 10;
  // The wait doubles from first_delay to max_delay, and is never less than the server asks for.
  std::chrono::milliseconds first_delay{100};
  std::chrono::milliseconds max_delay{5000};
  // Retry a server that has never answered too. Otherwise a wrong address fails at once.
  bool wait_for_server = false;
  // Told of a failed call before the wait, on any thread. It may throw to give up.
  std::function<void(const Error& cause, std::chrono::milliseconds delay)> on_retry;
};

struct Settings {
  std::optional<TlsSettings> tls;    // Unset is plain text.
  std::filesystem::path token_file;  // Holds a bearer token; empty sends none.
  // The longest that a call or a whole batch may take, with its retries. The server is told, and
  // drops work that would be late. Unset waits as long as the server lives.
  std::optional<std::chrono::milliseconds> timeout;
  RetrySettings retry;
};

}  // namespace fovea::client
