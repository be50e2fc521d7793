find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
# Debian's libevent calls glibc 2.36's arc4random, which would keep the wheel off Ubuntu 22.04.
find_library(FOVEA_EVENT_CORE NAMES libevent_core.a event_core REQUIRED)
find_library(FOVEA_EVENT_EXTRA NAMES libevent_extra.a event_extra REQUIRED)

fovea_library(telemetry
  SOURCES http.cc log.cc metrics.cc
  PUBLIC fovea::pipeline
  PRIVATE fovea::net nlohmann_json::nlohmann_json ${FOVEA_EVENT_EXTRA} ${FOVEA_EVENT_CORE}
          PkgConfig::PROMETHEUS spdlog::spdlog)
target_link_options(fovea_telemetry INTERFACE LINKER:--wrap=arc4random,--wrap=arc4random_buf)
