fovea_library(pipeline
  SOURCES admission.cc assembler.cc decoders.cc descriptor_set_store.cc extract_job.cc
          extract_session.cc extract_task.cc intake.cc job.cc jpeg_router.cc limits.cc match_job.cc
          match_session.cc plan.cc session.cc stages.cc waiting_room.cc
  PUBLIC fovea::extract fovea::image fovea::match fovea::pool
  PRIVATE fovea::jpeg fovea::verify)
