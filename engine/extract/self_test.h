#pragma once

#include <string>
#include <vector>

#include "fovea/extract/extractor.h"
#include "fovea/opencl/self_test.h"

namespace fovea {

// The tests of every kernel that the algorithm uses, with those of a detector that it borrows.
std::vector<opencl::SelfTest> SelfTestsFor(const AlgorithmOptions& algorithm);

// Only the first case of the algorithm's test.
opencl::Fault QuickCheck(Extractor& extractor, const AlgorithmOptions& algorithm);

// What this extractor would put in the algorithm's kernels/NAME/known_answers.txt.
std::string KnownAnswers(Extractor& extractor, const AlgorithmOptions& algorithm);

}  // namespace fovea
