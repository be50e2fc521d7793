find_package(JPEG REQUIRED)

fovea_library(pipeline
  SOURCES admission.cc assembler.cc decoders.cc descriptor_set_store.cc extract_job.cc
          extract_session.cc extract_task.cc intake.cc job.cc jpeg_router.cc jpeg_self_test.cc
          limits.cc match_job.cc match_session.cc octaves.cc plan.cc session.cc stages.cc
          waiting_room.cc
  PUBLIC fovea::extract fovea::image fovea::match fovea::pool
  PRIVATE fovea::verify JPEG::JPEG)
