fovea_library(pairing
  SOURCES list_file.cc name_order.cc pair_list.cc pairing.cc
  PUBLIC fovea::client)
