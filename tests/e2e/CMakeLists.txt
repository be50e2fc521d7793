add_subdirectory(images)
add_subdirectory(client)
add_subdirectory(releases)
