fovea_library(client_testing SOURCES support.cc PUBLIC fovea::client fovea::files GTest::gmock)
