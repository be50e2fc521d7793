fovea_library(testing SOURCES images.cc PUBLIC fovea::core)

add_subdirectory(device)
add_subdirectory(image)
