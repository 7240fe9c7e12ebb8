#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// An uncertain zero misleads a bound if later steps scale it out of range, or set it against an infinity. Watching
/// for that takes a tenth longer, so it is kept for users' own steps, which may do anything.
enum class Zeros : uint8_t { Wary, Trusted };

/// The running error bound of each root, as more graph: about what computing it in `working` may lose.
///
/// The wider arithmetic that evaluates the graph commits the same roundings on a smaller scale, so its own error is
/// at most the bound times `shrinkOf`. The bound is infinite where that arithmetic overflowed, or cannot decide a
/// comparison; `shrink` is the largest of the roots'.
Exprs errorBounds(const Exprs& roots, DType working, double shrink, Zeros zeros = Zeros::Wary);

/// The factor from a root's bound to the worst error of evaluating it in its own dtype.
double shrinkOf(const Expr& root, DType working);

}  // namespace ulp
