fovea_library(orb SOURCES orb.cc pattern.cc pyramid.cc PUBLIC fovea::common PRIVATE fovea::fast)
