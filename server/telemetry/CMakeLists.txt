find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)

fovea_library(telemetry
  SOURCES http.cc log.cc metrics.cc
  PUBLIC fovea::pipeline
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::HTTPLIB PkgConfig::PROMETHEUS spdlog::spdlog)
