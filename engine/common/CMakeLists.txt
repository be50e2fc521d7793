fovea_library(common
  SOURCES descriptor_store.cc image_stage.cc integral_image.cc keypoint_list.cc selector.cc
          threshold_search.cc tiled_planes.cc
  PUBLIC fovea::jpeg fovea::opencl)
