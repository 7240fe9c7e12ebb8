#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// `base` to the power `exponent`, in the base's dtype, with the special values of C's pow.
Expr power(const Expr& base, const Expr& exponent);

}  // namespace ulp
