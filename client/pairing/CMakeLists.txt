fovea_library(pairing
  SOURCES list_file.cc
  PUBLIC fovea::client)
