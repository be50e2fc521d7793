# A project outside fovea, which sees only what is installed.
cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX)

find_package(fovea 0.1 REQUIRED COMPONENTS client engine)

add_executable(use_client use_client.cc)
target_link_libraries(use_client PRIVATE fovea::client)
add_executable(use_engine use_engine.cc)
target_link_libraries(use_engine PRIVATE fovea::core fovea::extract fovea::image fovea::match fovea::opencl)
