fovea_library(freak SOURCES freak.cc pattern.cc PUBLIC fovea::common PRIVATE fovea::fast)
