fovea_library(pool SOURCES job.cc lanes.cc pool.cc PUBLIC fovea::extract fovea::match Threads::Threads)
