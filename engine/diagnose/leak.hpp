#pragma once

#include "engine/diagnose/blame.hpp"

namespace ulp {

/// For a recipe that is off even without rounding: an input element that its result depends on, though the op's does
/// not, and the step that should have kept it out. Empty if there is none.
Cause findLeak(const Problem& problem, const Program& program, size_t output, const Coordinates& at,
               const std::stop_token& stop);

}  // namespace ulp
