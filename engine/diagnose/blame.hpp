#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/judge/verdict.hpp"

namespace ulp {

struct Cause {
  std::string text;
  StepLabels::Label step;  ///< empty if no one step is at fault
};

/// "the gradient of `y = e / s`".
inline std::string quoted(const StepLabels::Label& step) {
  return fmt::format("{}`{}`", step.derived ? "the gradient of " : "", excerpt(step.source));
}

/// Follows one bad element back through the run's own intermediate values, and says which step made it bad and how.
Cause findCause(const Problem& problem, const Program& program, const Computed& where, size_t output,
                const Finding& finding, const std::stop_token& stop);

}  // namespace ulp
