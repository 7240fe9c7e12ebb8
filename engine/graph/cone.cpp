#include "engine/graph/cone.hpp"

#include <numeric>

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

/// The same elements as `box` of a reshaped tensor, and as few more as makes them a box on both sides.
std::pair<Box, Box> reshapedBoxes(const Shape& from, const Shape& to, const Box& box) {
  Box source = wholeBox(from);
  Box result = wholeBox(to);
  // Axes fall into runs that hold equally many elements on both sides. Each run is cut on its first axis alone.
  for (size_t in = 0, out = 0; sizeOf(to) > 0;) {
    while (in < from.size() && from[in] == 1) ++in;
    while (out < to.size() && to[out] == 1) ++out;
    if (in == from.size()) break;
    const size_t firstIn = in;
    const size_t firstOut = out;
    int64_t sizeIn = from[in++];
    int64_t sizeOut = to[out++];
    while (sizeIn != sizeOut) sizeIn < sizeOut ? sizeIn *= from[in++] : sizeOut *= to[out++];
    const int64_t strideIn = sizeIn / from[firstIn];
    const int64_t strideOut = sizeOut / to[firstOut];
    const int64_t unit = std::lcm(strideIn, strideOut);
    const int64_t begin = box[firstOut].start * strideOut / unit * unit;
    const int64_t count = divideUp((box[firstOut].start + box[firstOut].count) * strideOut, unit) * unit - begin;
    source[firstIn] = {begin / strideIn, count / strideIn};
    result[firstOut] = {begin / strideOut, count / strideOut};
  }
  return {source, result};
}

/// The least box around `box` that the node can compute alone.
Box computableBox(const Node& node, Box box) {
  if (node.primitive == Primitive::Position) return wholeBox(node.shape);
  if (node.primitive == Primitive::Reshape) return reshapedBoxes(node.operands[0]->shape, node.shape, box).second;
  if (node.primitive == Primitive::Fold) box[0] = {0, node.shape[0]};  // every state
  if (node.primitive == Primitive::Scatter || node.primitive == Primitive::Cumsum ||
      node.primitive == Primitive::Rescue) {
    for (const int axis : axesOf(node)) box[axis] = {0, node.shape[axis]};
  }
  return box;
}

/// The stretch of an operand that `part` of the positions in `range` lie in.
Range stretchOf(const Range& range, const Range& part) {
  if (part.count == 0) return {};
  const int64_t first = range.start + part.start * range.step;
  const int64_t last = first + (part.count - 1) * range.step;
  return {std::min(first, last), std::abs(last - first) + 1};
}

Box demandOfView(const Node& view, const Box& box) {
  const Shape& source = view.operands[0]->shape;
  if (view.primitive == Primitive::Reshape) return reshapedBoxes(source, view.shape, box).first;
  if (view.primitive == Primitive::Windows) {
    const auto& [axis, step, dilation] = view.as<Sliding>();
    const Range starts = stretchOf({0, 0, step}, box[axis]);
    const Range taps = stretchOf({0, 0, dilation}, box.back());
    Box covered(box.begin(), box.end() - 1);
    covered[axis] = {starts.start + taps.start, std::max<int64_t>(starts.count + taps.count - 1, 0)};
    return covered;
  }
  Box demand = wholeBox(source);
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (view.primitive == Primitive::Permute) demand[view.as<Axes>()[axis]] = box[axis];
    if (view.primitive == Primitive::Slice) demand[axis] = stretchOf(view.as<Box>()[axis], box[axis]);
  }
  return demand;
}

/// The detail of a node that computes just `box`, from just what that demands.
Node::Detail detailWithin(const Node& node, const Box& box) {
  if (node.primitive != Primitive::Slice) return node.detail;
  Box ranges = node.as<Box>();
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t step = ranges[axis].step;
    ranges[axis] = {step > 0 || box[axis].count == 0 ? 0 : (1 - box[axis].count) * step, box[axis].count, step};
  }
  return ranges;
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

Expr within(const ConePart& part, Box box) {
  for (size_t axis = 0; axis < box.size(); ++axis) box[axis].start -= part.box[axis].start;
  return slice(part.value, box);
}

Exprs orderBehind(const std::vector<Demand>& demands) {
  Exprs roots;
  for (const Demand& demand : demands) roots.push_back(demand.root);
  return topologicalOrder(roots);
}

NodeMap<Box> boxesAlong(const Exprs& order, const std::vector<Demand>& demands) {
  NodeMap<Box> boxes;
  const auto ask = [&](const Expr& node, const Box& box) {
    include(boxes.try_emplace(node.get(), box).first->second, box);
  };
  for (const auto& [root, box] : demands) ask(root, box);
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (!boxes.contains(node->get())) continue;
    Box& box = boxes[node->get()];
    box = computableBox(*node->get(), box);
    for (size_t index = 0; index < operandsUsed(*node->get()); ++index)
      ask((*node)->operands[index], demandOn(*node->get(), index, box));
  }
  return boxes;
}

NodeMap<ConePart> coneOf(const std::vector<Demand>& demands) {
  const Exprs order = orderBehind(demands);
  const NodeMap<Box> boxes = boxesAlong(order, demands);
  NodeMap<ConePart> parts;
  for (const Expr& node : order) {
    if (!boxes.contains(node.get())) continue;
    const Box& box = boxes.at(node.get());
    Exprs operands;
    for (size_t index = 0; index < operandsUsed(*node.get()); ++index)
      operands.push_back(within(parts.at(node->operands[index].get()), demandOn(*node.get(), index, box)));
    parts[node.get()] = {box, node->primitive == Primitive::Input ? input(node->as<Tensor>().sliced(box), node->dtype)
                                                                  : makeNode(node->primitive, node->dtype, shapeOf(box),
                                                                             operands, detailWithin(*node.get(), box))};
  }
  return parts;
}

}  // namespace

Box demandOn(const Node& node, size_t operand, const Box& box) {
  if (node.family() == Family::View) return demandOfView(node, box);
  const Shape& shape = node.operands[operand]->shape;
  Box demand = wholeBox(shape);
  const size_t skipped = box.size() - shape.size();
  for (int axis = 0; axis < rankOf(shape); ++axis) {
    if (shape[axis] == node.shape[skipped + axis] && axis != innerAxis(node, operand))
      demand[axis] = box[skipped + axis];
  }
  return demand;
}

NodeMap<Box> boxesBehind(const std::vector<Demand>& demands) { return boxesAlong(orderBehind(demands), demands); }

NodeMap<ConePart> coneOf(const Expr& root, const Box& wanted) { return coneOf({{root, wanted}}); }

Exprs partsFor(const std::vector<Demand>& demands) {
  const NodeMap<ConePart> cone = coneOf(demands);
  Exprs parts;
  for (const auto& [root, box] : demands) parts.push_back(within(cone.at(root.get()), box));
  return parts;
}

}  // namespace ulp
