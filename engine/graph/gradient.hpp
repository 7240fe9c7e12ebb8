#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// What `gradient`, at the result of `node`, contributes to operand `operand`, still in the broadcast shape.
/// Null if nothing flows there.
Expr pullBack(const Expr& node, size_t operand, const Expr& gradient);

/// Told of each new piece of a backward pass, with the forward node that it comes from.
using GradientListener = std::function<void(const Expr& forward, const Expr& backward)>;

/// The gradients of sum(`result` * `seed`) with respect to `sources`, as more graph.
Exprs gradients(const Expr& result, const Expr& seed, const Exprs& sources, const GradientListener& listener = {});

}  // namespace ulp
