add_subdirectory(images)
add_subdirectory(client)
