# The tsan preset builds and runs this one.
fovea_test(pipeline_test
  SOURCES admission_test.cc intake_test.cc pool_faults_test.cc pool_sharing_test.cc pool_test.cc
    session_test.cc
  LIBRARIES fovea::faults fovea::pipeline fovea::testing)

if(FOVEA_BUILD_SERVICE)
  fovea_test(resources_test SOURCES resources_test.cc LIBRARIES fovea::app)
  fovea_test(responses_test SOURCES responses_test.cc LIBRARIES fovea::rpc PkgConfig::GRPC)
endif()
