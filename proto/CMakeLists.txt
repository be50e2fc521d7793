# fovea::messages is the API's messages; fovea::stubs adds the gRPC service, and gRPC's headers.

find_program(FOVEA_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

set(out ${CMAKE_CURRENT_BINARY_DIR})
foreach(name capabilities error features geometry image match options service)
  list(APPEND protos ${CMAKE_CURRENT_SOURCE_DIR}/fovea/v1/${name}.proto)
  list(APPEND message_files ${out}/fovea/v1/${name}.pb.cc ${out}/fovea/v1/${name}.pb.h)
endforeach()
set(stub_files ${out}/fovea/v1/service.grpc.pb.cc ${out}/fovea/v1/service.grpc.pb.h)

add_custom_command(
  OUTPUT ${message_files}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out} ${protos}
  DEPENDS ${protos})
add_custom_command(
  OUTPUT ${stub_files}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=${out}
          --plugin=protoc-gen-grpc=${FOVEA_GRPC_PLUGIN} fovea/v1/service.proto
  DEPENDS ${protos})

add_library(fovea_messages STATIC ${message_files})
add_library(fovea::messages ALIAS fovea_messages)
target_include_directories(fovea_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
target_link_libraries(fovea_messages PUBLIC protobuf::libprotobuf)

add_library(fovea_stubs STATIC ${stub_files})
add_library(fovea::stubs ALIAS fovea_stubs)
target_link_libraries(fovea_stubs PUBLIC fovea::messages PkgConfig::GRPC)

target_compile_options(fovea_messages PRIVATE -w)
target_compile_options(fovea_stubs PRIVATE -w)

add_subdirectory(convert)
