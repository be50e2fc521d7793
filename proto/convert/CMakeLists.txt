fovea_library(convert SOURCES options.cc PUBLIC fovea::core fovea::messages)
