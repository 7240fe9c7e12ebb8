#include "engine/graph/cone.hpp"

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

/// Whether a part of the node can be computed from parts of its operands.
bool isDivisible(const Node& node) {
  if (node.family() == Family::View || node.family() == Family::Compound) return node.primitive == Primitive::Matmul;
  return node.primitive != Primitive::Gather && node.primitive != Primitive::Position;
}

size_t operandsUsed(const Node& node) { return node.family() == Family::Marker ? 1 : node.operands.size(); }

void include(Box& box, const Box& other) {
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t end = std::max(box[axis].start + box[axis].count, other[axis].start + other[axis].count);
    box[axis].start = std::min(box[axis].start, other[axis].start);
    box[axis].count = end - box[axis].start;
  }
}

}  // namespace

Box demandOn(const Node& node, size_t operand, const Box& box) {
  const Shape& shape = node.operands[operand]->shape;
  Box demand = wholeBox(shape);
  const size_t skipped = box.size() - shape.size();
  for (size_t axis = 0; isDivisible(node) && axis < shape.size(); ++axis) {
    const bool inner = node.primitive == Primitive::Matmul && axis == shape.size() - 1 - operand;
    if (shape[axis] == node.shape[skipped + axis] && !inner) demand[axis] = box[skipped + axis];
  }
  return demand;
}

NodeMap<ConePart> coneOf(const Expr& root, const Box& wanted) {
  const Exprs order = topologicalOrder({root});
  NodeMap<ConePart> parts{{root.get(), {wanted}}};
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (!parts.contains(node->get())) continue;
    Box& box = parts[node->get()].box;
    if (!isDivisible(*node->get())) box = wholeBox((*node)->shape);
    for (size_t index = 0; index < operandsUsed(*node->get()); ++index) {
      const Box demand = demandOn(*node->get(), index, box);
      include(parts.try_emplace((*node)->operands[index].get(), ConePart{demand}).first->second.box, demand);
    }
  }
  for (const Expr& node : order) {
    if (!parts.contains(node.get())) continue;
    ConePart& part = parts[node.get()];
    Exprs operands;
    for (size_t index = 0; index < operandsUsed(*node.get()); ++index) {
      const ConePart& source = parts[node->operands[index].get()];
      Box within = demandOn(*node.get(), index, part.box);
      for (size_t axis = 0; axis < within.size(); ++axis) within[axis].start -= source.box[axis].start;
      operands.push_back(slice(source.value, within));
    }
    part.value = node->primitive == Primitive::Input
                     ? input(node->as<Tensor>().sliced(part.box), node->dtype)
                     : makeNode(node->primitive, node->dtype, shapeOf(part.box), operands, node->detail);
  }
  return parts;
}

}  // namespace ulp
