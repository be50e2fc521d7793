fovea_library(surf SOURCES surf.cc PUBLIC fovea::common)
