fovea_library(pipeline
  SOURCES admission.cc assembler.cc match_session.cc pipeline.cc plan.cc session.cc shelf.cc
  PUBLIC fovea::image fovea::pool)
