fovea_library(net SOURCES socket.cc)
