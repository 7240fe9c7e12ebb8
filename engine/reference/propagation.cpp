#include "engine/reference/propagation.hpp"

namespace ulp {

Exprs Propagation::errorsOf(const Exprs& roots) {
  for (const Expr& node : topologicalOrder(roots, [&](const Expr& other) { return errors_.contains(other.get()); })) {
    const bool isExact = !isFloat(node->dtype) || isAnchor(node->primitive) || node->primitive == Primitive::Exponent;
    errors_[node.get()] = isExact ? Expr{} : (node->primitive == Primitive::Fold ? throughFold(node) : step(node));
  }
  Exprs results;
  for (const Expr& root : roots) results.push_back(orZero(of(root), root));
  return results;
}

Expr Propagation::movedAlong(const Expr& node) const {
  Exprs operands = node->operands;
  if (!of(operands[0])) return {};
  operands[0] = whole(of(operands[0]), operands[0]);
  return withOperands(node, operands);
}

/// A second fold, which carries each state's error beside it.
Expr Propagation::throughFold(const Expr& node) {
  const Loop& inner = node->as<Loop>();
  const auto states = static_cast<int>(inner.next.size());
  const auto items = static_cast<int>(node->operands.size()) - states;
  Exprs next = rewrite(inner.next, [&](const Expr& part, Exprs operands) {
    if (part->primitive != Primitive::Slot) return withOperands(part, std::move(operands));
    const bool isState = part->as<int>() < states;
    Expr moved = slot(part->as<int>() + (isState ? 0 : states), part->dtype);
    errors_[moved.get()] =
        isFloat(part->dtype) ? slot(moved->as<int>() + (isState ? states : items), part->dtype) : Expr{};
    return moved;
  });
  bodies_.insert(bodies_.end(), next.begin(), next.end());
  for (const Expr& error : errorsOf(next)) next.push_back(error);
  std::array<Exprs, 2> operands{Exprs(node->operands.begin(), node->operands.begin() + states),
                                Exprs(node->operands.begin() + states, node->operands.end())};
  for (Exprs& group : operands) {
    for (const Expr& operand : Exprs(group)) group.push_back(orZero(of(operand), operand));
  }
  const Exprs results = fold(operands[0], operands[1], inner.axes, next);
  Expr stacked;
  for (const Expr& error : Exprs(results.begin() + states, results.end())) {
    const Expr layer = reshape(error, aligned(error->shape, node->rank()));
    stacked = stacked ? concatenate(stacked, layer, 0) : layer;
  }
  return stacked;
}

}  // namespace ulp
