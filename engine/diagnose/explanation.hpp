#pragma once

#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// Gives a judged run its sentence, and the step or the known fault that the sentence names.
void explain(RunResult& result, const std::stop_token& stop);

}  // namespace ulp
