add_subdirectory(cpp)
add_subdirectory(export)
add_subdirectory(load)
add_subdirectory(cli)
