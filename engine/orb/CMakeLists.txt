fovea_library(orb SOURCES levels.cc orb.cc pattern.cc PUBLIC fovea::common PRIVATE fovea::fast)
