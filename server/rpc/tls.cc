#include "fovea/rpc/tls.h"

#include <fmt/core.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <utility>

#include "fovea/core/error.h"
#include "fovea/rpc/access.h"

namespace fovea::server {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

Error Unusable(const std::string& path, std::string_view why) {
  ERR_clear_error();
  return {Reason::kInvalidOption, fmt::format("{} {}", path, why)};
}

// The first certificate, once all have been read.
Owned<X509> ReadCertificates(const std::string& path, const std::string& text) {
  const Owned<BIO> reader = Reader(text);
  const auto next = [&] {
    return Owned<X509>(PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr), X509_free);
  };
  Owned<X509> first = next();
  for (bool more = first != nullptr; more;) more = next() != nullptr;
  if (!first || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    throw Unusable(path, "does not hold certificates in PEM format");
  }
  ERR_clear_error();
  return first;
}

// gRPC's file watcher would put a half-replaced pair to use, and then refuse every connection. Its
// older way, a callback before each handshake, lets us check a pair first.
class ReloadingCredentials : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(const TlsFiles& files)
      : files_(files),
        watched_({files.certificate, files.key, files.client_ca},
                 [this](const auto& texts) { Load({texts[0], texts[1], texts[2]}); }) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  void Load(TlsFiles texts) {
    const Owned<X509> certificate = ReadCertificates(files_.certificate, texts.certificate);
    if (!files_.client_ca.empty()) ReadCertificates(files_.client_ca, texts.client_ca);
    const auto no_passphrase = [](char*, int, int, void*) { return -1; };
    const Owned<EVP_PKEY> key(
        PEM_read_bio_PrivateKey(Reader(texts.key).get(), nullptr, no_passphrase, nullptr),
        EVP_PKEY_free);
    if (!key) throw Unusable(files_.key, "does not hold an unencrypted private key in PEM format");
    if (X509_check_private_key(certificate.get(), key.get()) != 1) {
      throw Unusable(files_.key, fmt::format("is not the key of {}", files_.certificate));
    }
    const Owned<SSL_CTX> trial(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    if (SSL_CTX_use_certificate(trial.get(), certificate.get()) != 1) {
      throw Unusable(files_.certificate, "has a key or a signature that is too weak for OpenSSL");
    }
    unused_ = std::move(texts);
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<ReloadingCredentials*>(credentials);
    const std::lock_guard lock(self.mutex_);
    self.watched_.Refresh();
    const std::optional<TlsFiles> texts = std::exchange(self.unused_, std::nullopt);
    if (!texts) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair{texts->key.c_str(), texts->certificate.c_str()};
    // gRPC insists on some roots, even when it asks clients for no certificate.
    const std::string& roots = texts->client_ca.empty() ? texts->certificate : texts->client_ca;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  int AddPortToServer(const std::string& address, grpc_server* server) override {
    const Owned<grpc_server_credentials> credentials(
        grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                files_.client_ca.empty()
                    ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
                Fetch, this)),
        grpc_server_credentials_release);
    return grpc_server_add_http2_port(server, address.c_str(), credentials.get());
  }

  TlsFiles files_;
  std::mutex mutex_;
  std::optional<TlsFiles> unused_;  // The files' texts, until gRPC has taken them.
  WatchedFiles watched_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> MakeTlsCredentials(const TlsFiles& files) {
  return std::make_shared<ReloadingCredentials>(files);
}

}  // namespace fovea::server
