fovea_library(common SOURCES image_stage.cc keypoint_list.cc selector.cc PUBLIC fovea::opencl)
