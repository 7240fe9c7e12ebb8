#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The part of a node that one result element depends on.
struct ConePart {
  Box box;
  Expr value;  ///< computes just that part, with the same roundings
};

/// For every node that the element `at` of `root` needs.
NodeMap<ConePart> coneOf(const Expr& root, const Coordinates& at);

/// The part of operand number `operand` that `box` of `node` depends on.
Box demandOn(const Node& node, size_t operand, const Box& box);

}  // namespace ulp
