#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The running error bound of each root, as more graph: what arithmetic with that `rounding` may lose, to first order.
///
/// One bound serves twice. As it is, it is the budget that runs are judged by. Times `shrink`, it bounds the error of
/// the wider arithmetic that evaluates the graph, since that commits the same roundings on a smaller scale.
/// The bound is infinite where the wider arithmetic overflowed or cannot decide a comparison.
Exprs errorBounds(const Exprs& roots, Rate rounding, double shrink);

/// What one roundoff in `dtype` loses, underflow included.
inline Rate roundingOf(DType dtype) { return {formatOf(dtype).unitRoundoff(), formatOf(dtype).smallestSubnormal()}; }

/// The factor from the bound for `working` to the error of evaluating `roots` with a mantissa of `bits`, as a power
/// of 2.
int shrinkExponent(const Exprs& roots, DType working, int bits);

}  // namespace ulp
