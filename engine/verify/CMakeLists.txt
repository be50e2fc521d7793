fovea_library(verify
  SOURCES decision.cc ransac.cc self_test.cc support.cc verifier.cc
  PUBLIC fovea::core fovea::opencl
  PRIVATE fovea::kernels)
