#pragma once

#include "engine/diagnose/error_field.hpp"

namespace ulp {

/// A sentence on what the wrong values of the output `name` look like, such as a multiple of the true ones. It is
/// empty if they look like nothing simple.
std::string describeValues(const ErrorField& field, const Problem& problem, const std::string& name);

}  // namespace ulp
