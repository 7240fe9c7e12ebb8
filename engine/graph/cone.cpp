#include "engine/graph/cone.hpp"

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

/// The axes whose extent is not 1.
Axes longAxes(const Shape& shape) {
  Axes axes = allAxes(rankOf(shape));
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

/// Whether a part of the node can be computed from parts of its operands.
bool isDivisible(const Node& node) {
  if (node.primitive == Primitive::Slice)
    return std::ranges::all_of(node.as<Box>(), [](const Range& range) { return range.step == 1; });
  if (node.primitive != Primitive::Reshape)
    return node.primitive != Primitive::Scatter && node.primitive != Primitive::Position;
  const Shape& source = node.operands[0]->shape;
  return extentsOn(source, longAxes(source)) == extentsOn(node.shape, longAxes(node.shape));
}

Box demandOfView(const Node& view, const Box& box) {
  const Shape& source = view.operands[0]->shape;
  Box demand = wholeBox(source);
  if (view.primitive == Primitive::Reshape) {
    const Axes from = longAxes(view.shape);
    const Axes to = longAxes(source);
    for (size_t index = 0; index < from.size(); ++index) demand[to[index]] = box[from[index]];
    return demand;
  }
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (view.primitive == Primitive::Permute) demand[view.as<Axes>()[axis]] = box[axis];
    if (view.primitive == Primitive::Slice)
      demand[axis] = {view.as<Box>()[axis].start + box[axis].start, box[axis].count};
  }
  return demand;
}

/// The axis that a matmul or a gather needs all of, even if the result has the same extent there.
int innerAxis(const Node& node, size_t operand) {
  if (node.primitive == Primitive::Matmul) return node.operands[operand]->rank() - 1 - static_cast<int>(operand);
  return node.primitive == Primitive::Gather && operand == 0 ? node.as<int>() : -1;
}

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
  if (!isDivisible(node)) return demand;
  if (node.family() == Family::View) return demandOfView(node, box);
  const size_t skipped = box.size() - shape.size();
  for (int axis = 0; axis < rankOf(shape); ++axis) {
    if (shape[axis] == node.shape[skipped + axis] && axis != innerAxis(node, operand))
      demand[axis] = box[skipped + axis];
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
    if ((*node)->primitive == Primitive::Fold) box[0] = {0, (*node)->shape[0]};  // every state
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
    const bool narrowed = node->primitive == Primitive::Slice && isDivisible(*node.get());
    part.value = node->primitive == Primitive::Input
                     ? input(node->as<Tensor>().sliced(part.box), node->dtype)
                     : makeNode(node->primitive, node->dtype, shapeOf(part.box), operands,
                                narrowed ? wholeBox(shapeOf(part.box)) : node->detail);
  }
  return parts;
}

Expr partOf(const Expr& root, const Box& wanted) {
  const ConePart part = coneOf(root, wanted).at(root.get());
  return part.box == wanted ? part.value : slice(part.value, wanted);
}

}  // namespace ulp
