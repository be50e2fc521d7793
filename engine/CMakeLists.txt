set(algorithms freak orb sift)
if(FOVEA_WITH_SURF)
  list(APPEND algorithms surf)
endif()
set(FOVEA_ALGORITHMS ${algorithms} PARENT_SCOPE)

foreach(folder core image opencl jpeg common fast ${algorithms} extract match verify pool)
  add_subdirectory(${folder})
endforeach()
