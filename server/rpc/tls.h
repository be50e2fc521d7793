#pragma once

#include <memory>

#include "fovea/rpc/settings.h"

namespace grpc {
class ServerCredentials;
}

namespace fovea::server {

// Credentials that follow changes to the files, from the next connection on. Throws an Error if the
// files are not usable now.
std::shared_ptr<grpc::ServerCredentials> MakeTlsCredentials(const TlsFiles& files);

}  // namespace fovea::server
