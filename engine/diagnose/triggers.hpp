#pragma once

#include "engine/diagnose/error_field.hpp"

namespace ulp {

/// A sentence on the input values that the wrong NaNs and infinities of an output share, and its good elements lack.
/// It is empty if there are none.
std::string describeTrigger(const ErrorField& field, const Problem& problem, const std::stop_token& stop);

}  // namespace ulp
