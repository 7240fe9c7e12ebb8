#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The part of a node that a part of the result depends on.
struct ConePart {
  Box box;
  Expr value;  ///< computes just that part, with the same roundings
};

/// For every node that `wanted` of `root` needs.
NodeMap<ConePart> coneOf(const Expr& root, const Box& wanted);

/// Computes `wanted` of `root`, and no more than that needs.
Expr partOf(const Expr& root, const Box& wanted);

/// How many of the first operands a node's value depends on.
inline size_t operandsUsed(const Node& node) { return node.family() == Family::Marker ? 1 : node.operands.size(); }

/// The part of operand number `operand` that `box` of `node` depends on.
Box demandOn(const Node& node, size_t operand, const Box& box);

}  // namespace ulp
