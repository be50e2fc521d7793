find_package(OpenSSL REQUIRED)
find_library(FOVEA_GRPC_REFLECTION grpc++_reflection HINTS ${GRPC_LIBRARY_DIRS} REQUIRED)

fovea_library(rpc
  SOURCES access.cc call.cc capabilities.cc connection.cc extract_call.cc listener.cc match_call.cc
          occupancy.cc receive_quota.cc requests.cc responses.cc server.cc
          shared_memory.cc stall_watch.cc text.cc tls.cc
  PUBLIC fovea::net fovea::telemetry
  PRIVATE fovea::convert PkgConfig::GRPC ${FOVEA_GRPC_REFLECTION} OpenSSL::SSL)
