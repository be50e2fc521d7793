# The outside project's sources are compiled here too, so that they are kept working and linted.
add_library(consumer OBJECT consumer/with_client.cc consumer/with_engine.cc)
target_link_libraries(consumer PRIVATE fovea::client fovea::extract fovea::image)
