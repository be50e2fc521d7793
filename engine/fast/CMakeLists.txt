fovea_library(fast SOURCES fast.cc PUBLIC fovea::common)
