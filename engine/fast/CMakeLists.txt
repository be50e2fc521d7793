fovea_library(fast SOURCES fast.cc pyramid.cc PUBLIC fovea::common)
