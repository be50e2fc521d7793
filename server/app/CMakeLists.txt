fovea_library(app
  SOURCES resources.cc serve.cc settings.cc variables.cc
  PUBLIC fovea::rpc
  PRIVATE CLI11::CLI11)

add_executable(fovea-server main.cc)
target_link_libraries(fovea-server PRIVATE fovea::app)
