find_package(OpenSSL REQUIRED)

fovea_library(client
  SOURCES
    batch.cc client.cc feature_file.cc local_server.cc match.cc request.cc
    internal/batch_tracker.cc internal/channel.cc internal/connection.cc internal/credentials.cc
    internal/endpoints.cc internal/match_wire.cc internal/matching.cc internal/pair_stream.cc
    internal/pair_tracker.cc internal/peer.cc internal/retry.cc internal/set_plan.cc
    internal/stream_worker.cc internal/wire.cc
  PUBLIC fovea::core fovea::messages
  PRIVATE fovea::convert fovea::files fovea::stubs OpenSSL::Crypto Threads::Threads)
target_compile_features(fovea_client PUBLIC cxx_std_20)
