#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// The part of a node that a part of the result depends on.
struct ConePart {
  Box box;
  Expr value;  ///< computes just that part, with the same roundings
};

/// A box that is wanted of a result.
struct Demand {
  Expr root;
  Box box;
};

/// These two have an entry for every node that is needed.
NodeMap<Box> boxesBehind(const std::vector<Demand>& demands);
NodeMap<ConePart> coneOf(const Expr& root, const Box& wanted);

/// These compute what is wanted, and no more than that needs.
Exprs partsFor(const std::vector<Demand>& demands);
inline Expr partOf(const Expr& root, const Box& wanted) { return partsFor({{root, wanted}})[0]; }

/// How many of the first operands a node's value depends on.
inline size_t operandsUsed(const Node& node) { return node.family() == Family::Marker ? 1 : node.operands.size(); }

/// The part of operand number `operand` that `box` of `node` depends on.
Box demandOn(const Node& node, size_t operand, const Box& box);

}  // namespace ulp
