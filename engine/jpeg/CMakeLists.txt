fovea_library(jpeg SOURCES decoder.cc PUBLIC fovea::opencl)
