find_package(OpenCL REQUIRED)

fovea_library(opencl
  SOURCES buffer.cc context.cc device.cc discovery.cc drivers.cc host_pool.cc lane.cc
          memory_budget.cc program_cache.cc self_test.cc tuning.cc
  PUBLIC fovea::core fovea::kernels OpenCL::OpenCL
  PRIVATE spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
