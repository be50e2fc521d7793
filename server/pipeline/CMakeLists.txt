fovea_library(pipeline
  SOURCES admission.cc assembler.cc pipeline.cc plan.cc session.cc
  PUBLIC fovea::image fovea::pool)
