#include "fovea/client/internal/credentials.h"

#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <memory>
#include <string_view>

#include "fovea/files/system.h"

namespace fovea::client::internal {
namespace {

constexpr uint64_t kMaxFileBytes = uint64_t{4} << 20;

[[noreturn]] void Refuse(const std::filesystem::path& file, std::string_view fault) {
  throw Error(Reason::kUnauthenticated, fmt::format("{} {}", file.string(), fault));
}

std::string ReadText(const std::filesystem::path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = files::ReadFile(file, kMaxFileBytes, Reason::kUnauthenticated);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

// What `read` makes of `pem`, or null.
template <typename T>
auto ParsePem(const std::string& pem, T* (*read)(BIO*, T**, pem_password_cb*, void*),
              void (*release)(T*)) {
  const std::unique_ptr<BIO, void (*)(BIO*)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_vfree);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<T, void (*)(T*)>(read(input.get(), nullptr, no_password, nullptr),
                                          release);
}

auto ParseCertificate(const std::filesystem::path& file, const std::string& pem) {
  auto certificate = ParsePem(pem, PEM_read_bio_X509, X509_free);
  if (!certificate) Refuse(file, "holds no certificate in PEM form");
  return certificate;
}

// gRPC would report any of these faults as a server without an address.
void ReadTls(const TlsSettings& tls, Credentials& credentials) {
  if (!tls.ca_file.empty()) {
    credentials.ca = ReadText(tls.ca_file);
    ParseCertificate(tls.ca_file, credentials.ca);
  }
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    throw Error(Reason::kUnauthenticated, "mutual TLS needs both a certificate and its key");
  }
  if (tls.cert_file.empty()) return;
  credentials.certificate = ReadText(tls.cert_file);
  credentials.key = ReadText(tls.key_file);
  const auto certificate = ParseCertificate(tls.cert_file, credentials.certificate);
  const auto key = ParsePem(credentials.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) Refuse(tls.key_file, "holds no private key in PEM form, or one with a password");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    Refuse(tls.key_file, "is not the key of " + tls.cert_file.string());
  }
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
  Credentials credentials = {.token = ReadToken(settings.token_file)};
  if (settings.tls) ReadTls(*settings.tls, credentials);
  return credentials;
}

}  // namespace fovea::client::internal
