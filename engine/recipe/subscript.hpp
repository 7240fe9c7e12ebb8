#pragma once

#include "engine/recipe/value.hpp"

namespace ulp {

/// NumPy's basic indexing of a tensor or a tuple. An index is a whole number, a (start, stop, step) tuple, `...`, or
/// None for a new axis.
Value subscript(const Value& whole, const Values& indices);

}  // namespace ulp
