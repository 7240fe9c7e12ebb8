#pragma once

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/node.hpp"

// The orders of summation, spelt out in other primitives. Each adds in its operand's dtype.

namespace ulp {

/// In any `order` but `Auto`, which is the executor's own.
Expr sumInOrder(const Expr& a, const Axes& axes, SumOrder order);

Expr cumsumInOrder(const Expr& a, int axis, SumOrder order);

}  // namespace ulp
