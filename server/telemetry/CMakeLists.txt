find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent_core libevent_extra)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)

fovea_library(telemetry
  SOURCES http.cc log.cc metrics.cc
  PUBLIC fovea::pipeline
  PRIVATE fovea::net nlohmann_json::nlohmann_json PkgConfig::LIBEVENT PkgConfig::PROMETHEUS
          spdlog::spdlog)
