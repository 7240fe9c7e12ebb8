#include "engine/graph/node.hpp"

#include <unordered_set>

namespace ulp {

Expr makeNode(Primitive primitive, DType dtype, Shape shape, Exprs operands, Node::Detail detail) {
  int depth = 0;
  for (const Expr& operand : operands) depth = std::max(depth, operand->depth + 1);
  return {std::make_shared<const Node>(
      Node{primitive, dtype, std::move(shape), std::move(operands), std::move(detail), depth})};
}

Expr withOperands(const Expr& node, Exprs operands) {
  if (operands == node->operands) return node;
  return makeNode(node->primitive, node->dtype, node->shape, std::move(operands), node->detail);
}

Exprs topologicalOrder(const Exprs& roots, const std::function<bool(const Expr&)>& known) {
  Exprs order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Expr*, size_t>> path;
  const auto enter = [&](const Expr& node) {
    if (node && seen.insert(node.get()).second && !(known && known(node))) path.emplace_back(&node, 0);
  };
  for (const Expr& root : roots) {
    for (enter(root); !path.empty();) {
      const Expr& node = *path.back().first;
      if (const size_t next = path.back().second++; next < node->operands.size()) {
        enter(node->operands[next]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

Exprs rewrite(const Exprs& roots, const RewriteRule& rule) {
  NodeMap<Expr> rebuilt;
  for (const Expr& node : topologicalOrder(roots)) {
    Exprs operands;
    for (const Expr& operand : node->operands) operands.push_back(rebuilt.at(operand.get()));
    rebuilt[node.get()] = rule(node, std::move(operands));
  }
  Exprs results;
  for (const Expr& root : roots) results.push_back(rebuilt[root.get()]);
  return results;
}

Exprs retype(const Exprs& roots, DType dtype) {
  return rewrite(roots, [dtype](const Expr& node, Exprs operands) {
    const DType wanted = isFloat(node->dtype) ? dtype : node->dtype;
    if (node->primitive == Primitive::Cast && operands[0]->dtype == wanted) return operands[0];
    Node::Detail detail = node->detail;
    if (auto* loop = std::get_if<Loop>(&detail)) loop->next = retype(loop->next, dtype);
    return makeNode(node->primitive, wanted, node->shape, std::move(operands), std::move(detail));
  });
}

Shape domainOf(const Exprs& nodes) {
  Shape domain;
  for (const Expr& node : nodes) domain = broadcastShapes(domain, node->shape);
  return domain;
}

Axes axesOf(const Node& node) {
  if (node.primitive == Primitive::Scatter) return {node.as<int>()};
  return node.primitive == Primitive::Fold ? node.as<Loop>().axes : node.as<Reduction>().axes;
}

const Node& sourceBehind(const Node& node) {
  const bool passesOn = node.primitive == Primitive::Copy || node.primitive == Primitive::Cast ||
                        node.family() == Family::Marker || node.family() == Family::View;
  return passesOn ? sourceBehind(*node.operands[0].get()) : node;
}

bool isPowerOfTwo(const Expr& node) {
  const Node& source = sourceBehind(*node.get());
  if (source.primitive == Primitive::Select)
    return isPowerOfTwo(source.operands[1]) && isPowerOfTwo(source.operands[2]);
  if (source.primitive == Primitive::Ldexp) return isPowerOfTwo(source.operands[0]);
  if (source.primitive != Primitive::Constant || !source.as<Literal>().exact.empty()) return false;
  int exponent = 0;
  const double mantissa = std::abs(std::frexp(source.as<Literal>().value, &exponent));
  return mantissa == 0.5 || std::isnan(mantissa);
}

std::optional<Layout> viewLayout(const Node& view, const Layout& operand) {
  if (view.primitive == Primitive::Permute) return operand.permuted(view.as<Axes>());
  if (view.primitive == Primitive::Slice) return operand.sliced(view.as<Box>());
  if (view.primitive == Primitive::Reshape) return operand.reshaped(view.shape);
  const auto& [axis, step, dilation] = view.as<Sliding>();
  Layout layout{view.shape, operand.strides, operand.offset};
  layout.strides.push_back(operand.strides[axis] * dilation);
  layout.strides[axis] *= step;
  return layout;
}

}  // namespace ulp
