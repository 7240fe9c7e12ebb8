#pragma once

// The one header that a C++ user needs.

#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// Judges `outputs`, such as y or dx, as what the op gave for `inputs`. Throws an Error if they do not fit the op.
RunResult check(const std::string& op, const std::map<std::string, Tensor>& inputs,
                const std::map<std::string, Tensor>& outputs);

}  // namespace ulp
