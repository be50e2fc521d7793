#include "fovea/rpc/access.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <utility>

#include "fovea/core/error.h"
#include "fovea/rpc/text.h"
#include "fovea/telemetry/log.h"

namespace fovea::server {
namespace {

bool JustWritten(const std::string& path) {
  std::error_code error;
  const auto written = std::filesystem::last_write_time(path, error);
  return !error && std::chrono::abs(decltype(written)::clock::now() - written) < pool::Seconds(1);
}

}  // namespace

WatchedFiles::WatchedFiles(std::vector<std::string> paths, Load load)
    : paths_(std::move(paths)), load_(std::move(load)), texts_(Read()) {
  load_(texts_);
}

std::vector<std::string> WatchedFiles::Read() const {
  std::vector<std::string> texts;
  texts.reserve(paths_.size());
  for (const std::string& path : paths_) texts.push_back(path.empty() ? "" : ReadText(path));
  return texts;
}

void WatchedFiles::Refresh() {
  if (pool::Clock::now() < next_look_) return;
  next_look_ = pool::After(pool::Seconds(1));
  try {
    std::vector<std::string> texts = Read();
    if (texts == texts_) return;
    load_(texts);
    texts_ = std::move(texts);
    last_failure_.clear();
    Log(LogLevel::kInfo, "credentials reloaded", {{"file", paths_.front()}});
  } catch (const Error& error) {
    if (std::exchange(last_failure_, error.what()) == error.what()) return;
    Log(LogLevel::kError, "credentials not reloaded; the old ones stay in use",
        {{"cause", error.what()}});
  }
}

Tokens::Tokens(const std::string& path)
    : file_({path}, [this, path](const auto& texts) { Load(path, texts.front()); }) {}

// Digests have one length, so comparing them does not give away a token's.
Tokens::Digest Tokens::DigestOf(std::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

void Tokens::Load(const std::string& path, std::string_view text) {
  std::vector<Digest> digests;
  for (const auto& [number, token] : LinesWithContent(text)) {
    if (!IsVisibleAscii(token)) {
      throw Error(Reason::kInvalidOption,
                  fmt::format("{}:{}: a token must be ASCII without spaces", path, number));
    }
    digests.push_back(DigestOf(token));
  }
  if (digests.empty()) {
    // A file that is rewritten in place is empty for a moment, which must not end every stream.
    if (!loaded_ || JustWritten(path)) {
      throw Error(Reason::kInvalidOption, fmt::format("{} has no token; put one on a line", path));
    }
    Log(LogLevel::kWarning, "no token is left, so every call is refused", {{"file", path}});
  }
  loaded_ = true;
  digests_ = std::move(digests);
}

bool Tokens::Allow(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  const auto same = [](char lower, unsigned char any) { return lower == std::tolower(any); };
  if (!std::ranges::equal(kScheme, authorization.substr(0, kScheme.size()), same)) return false;
  const Digest given = DigestOf(Trim(authorization.substr(kScheme.size())));
  const std::lock_guard lock(mutex_);
  file_.Refresh();
  return std::ranges::count_if(digests_, [&](const Digest& known) {
           return CRYPTO_memcmp(known.data(), given.data(), given.size()) == 0;
         }) != 0;
}

}  // namespace fovea::server
