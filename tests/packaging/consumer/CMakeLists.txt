# A project outside fovea, which sees only what is installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(PARTS client engine CACHE STRING "The components to use")
find_package(fovea 0.2 REQUIRED COMPONENTS ${PARTS})

if(client IN_LIST PARTS)
  add_executable(with_client with_client.cc)
  target_link_libraries(with_client PRIVATE fovea::client)
endif()
if(engine IN_LIST PARTS)
  add_executable(with_engine with_engine.cc)
  target_link_libraries(with_engine PRIVATE fovea::extract fovea::image)
endif()
