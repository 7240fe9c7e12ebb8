#pragma once

#include "engine/recipe/value.hpp"

// The two loops of the recipe language.

namespace ulp {

/// fold(items, start, step, merge, lanes) goes element by element, and its states are one number a slice.
Value foldOf(const Values& in, const Context& context);

/// scan(items, start, step, block) goes block by block, and its states are tensors. It is written out in full, so its
/// gradient is derived like any other. What `step` gives after the states is joined along the axis.
Value scanOf(const Values& in, const Context& context);

}  // namespace ulp
