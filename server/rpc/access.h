// Secrets in files that may be replaced while the server runs.
#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "fovea/pool/caller.h"

namespace fovea::server {

// Hands the contents of some files to `load`, at first and after each change. Its owner must lock
// it.
class WatchedFiles {
 public:
  // Gets a text for each path, and throws an Error if they are not usable.
  using Load = std::function<void(const std::vector<std::string>& texts)>;

  // Throws an Error if a file cannot be read or loaded. An empty path has an empty text.
  WatchedFiles(std::vector<std::string> paths, Load load);

  // Looks for a change, at most once a second. A bad one is logged and leaves things as they were.
  void Refresh();

 private:
  std::vector<std::string> Read() const;

  std::vector<std::string> paths_;
  Load load_;
  std::vector<std::string> texts_;
  std::string last_failure_;
  pool::Clock::time_point next_look_;
};

// The bearer tokens in a file, one a line. Any thread may call it.
class Tokens {
 public:
  // Throws an Error unless the file holds a token. If it is emptied later, nobody is let in.
  explicit Tokens(const std::string& path);

  // Whether an `authorization` header has one of them. The time taken says nothing about them.
  bool Allow(std::string_view authorization);

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest DigestOf(std::string_view token);
  void Load(const std::string& path, std::string_view text);

  std::mutex mutex_;
  bool loaded_ = false;
  std::vector<Digest> digests_;
  WatchedFiles file_;
};

}  // namespace fovea::server
