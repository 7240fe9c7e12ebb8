#pragma once

#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// Gives a judged run its sentence, and the step or the known fault that the sentence names.
void explain(RunResult& result, const std::stop_token& stop);

/// Empty, or a sentence with a space in front.
std::string uncertifiedNote(int64_t count);

}  // namespace ulp
