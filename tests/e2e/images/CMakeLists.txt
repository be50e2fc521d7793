add_executable(print_pixels print_pixels.cc)
target_link_libraries(print_pixels PRIVATE fovea::image)
