#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The same steps with the same precision, but with every exponent held apart as a number of its own. Nothing then
/// overflows or underflows before a root is rounded to its dtype. It takes tens of times as long.
Exprs inWideRange(const Exprs& roots);

}  // namespace ulp
