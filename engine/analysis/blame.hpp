#pragma once

#include "engine/analysis/experiment.hpp"
#include "engine/analysis/judge.hpp"

namespace ulp {

struct Cause {
  std::string text;
  StepLabels::Label step;  ///< empty if no one step is at fault
};

/// Follows one bad element back through the run's own intermediate values, and says which step made it bad and how.
Cause findCause(const Program& program, const Run& run, size_t output, const Finding& finding,
                const std::stop_token& stop);

}  // namespace ulp
