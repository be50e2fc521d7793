# test_releases.py builds these against an installation. They are compiled here too, so that a
# change to a header fails early, and so that they are linted.
file(GLOB programs CONFIGURE_DEPENDS */*.cc)
add_library(released_programs OBJECT ${programs})
target_link_libraries(released_programs PRIVATE fovea::client fovea::extract fovea::image fovea::match)
