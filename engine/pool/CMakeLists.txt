fovea_library(pool
  SOURCES caller.cc health.cc lanes.cc pool.cc reclaimer.cc scheduler.cc slot.cc task.cc watchdog.cc
  PUBLIC fovea::opencl Threads::Threads)
