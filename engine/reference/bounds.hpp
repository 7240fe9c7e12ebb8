#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The running error bound of each root, as more graph: about what computing it in `working` may lose.
///
/// The wider arithmetic that evaluates the graph commits the same roundings on a smaller scale, so its own error is
/// at most the bound times `shrinkOf`. The bound is infinite where that arithmetic overflowed, or cannot decide a
/// comparison; `shrink` is the largest of the roots'.
Exprs errorBounds(const Exprs& roots, DType working, double shrink);

/// The factor from a root's bound to the worst error of evaluating it in its own dtype.
double shrinkOf(const Expr& root, DType working);

}  // namespace ulp
