#pragma once

#include "fovea/opencl/lane.h"

namespace fovea {

// The kernels that every algorithm needs, as one program: loading each takes time at start-up.
inline cl::Program CommonProgram(const opencl::Lane& lane) {
  return lane.Program({"common/pixels.cl", "common/shrink.cl", "common/integral_*.cl",
                       "common/list.cl", "common/select.cl", "common/spread.cl",
                       "common/store.cl"});
}

}  // namespace fovea
