#include "fovea/client/internal/credentials.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "fovea/client/internal/files.h"

namespace fovea::client::internal {
namespace {

constexpr uint64_t kMaxFileBytes = uint64_t{4} << 20;

[[noreturn]] void Refuse(const std::filesystem::path& file, std::string_view fault) {
  throw Error(Reason::kUnauthenticated, fmt::format("{} {}", file.string(), fault));
}

std::string ReadText(const std::filesystem::path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = ReadFile(file, kMaxFileBytes, Reason::kUnauthenticated);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string ReadPem(const std::filesystem::path& file, std::string_view label) {
  if (file.empty()) return {};
  std::string pem = ReadText(file);
  if (pem.find(fmt::format("{}-----", label)) == std::string::npos) {
    Refuse(file, fmt::format("holds no {} in PEM form", label));
  }
  // OpenSSL would ask for the password on the terminal, at every connection.
  if (pem.find("BEGIN ENCRYPTED") != std::string::npos ||
      pem.find("4,ENCRYPTED") != std::string::npos) {
    Refuse(file, "is protected by a password; give a key without one");
  }
  return pem;
}

std::string ReadToken(const std::filesystem::path& file) {
  if (file.empty()) return {};
  constexpr std::string_view kSpace = " \t\r\n";
  std::string token = ReadText(file);
  token.erase(token.find_last_not_of(kSpace) + 1);
  token.erase(0, token.find_first_not_of(kSpace));
  // gRPC would log an illegal header, and abort.
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    Refuse(file, "must hold one token, in ASCII and without spaces");
  }
  return token;
}

}  // namespace

Credentials ReadCredentials(const Settings& settings) {
  const TlsSettings tls = settings.tls.value_or(TlsSettings());
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    throw Error(Reason::kUnauthenticated, "mutual TLS needs both a certificate and its key");
  }
  return {.ca = ReadPem(tls.ca_file, "CERTIFICATE"),
          .certificate = ReadPem(tls.cert_file, "CERTIFICATE"),
          .key = ReadPem(tls.key_file, "PRIVATE KEY"),
          .token = ReadToken(settings.token_file)};
}

}  // namespace fovea::client::internal
