#include "engine/graph/build.hpp"

namespace ulp {
namespace {

Shape withExtent(Shape shape, int axis, int64_t extent) {
  shape[axis] = extent;
  return shape;
}

void checkIndices(const Expr& source, const Expr& indices) {
  if (indices->dtype != DType::Index) throw Error("indices must be integers");
  if (indices->rank() != source->rank()) {
    throw Error("indices {} must have the rank of the tensor {}", describe(indices->shape), describe(source->shape));
  }
}

}  // namespace

Expr input(Tensor tensor, DType dtype) {
  Shape shape = tensor.shape();
  return makeNode(Primitive::Input, dtype, std::move(shape), {}, std::move(tensor));
}

Expr constant(Literal literal, DType dtype) { return makeNode(Primitive::Constant, dtype, {}, {}, std::move(literal)); }

Expr filled(double value, DType dtype, const Shape& shape) { return broadcast(constant(value, dtype), shape); }

Expr position(const Shape& shape, int axis) {
  return makeNode(Primitive::Position, DType::Index, withExtent(Shape(shape.size(), 1), axis, shape[axis]), {}, axis);
}

Expr slot(int number, DType dtype) { return makeNode(Primitive::Slot, dtype, {}, {}, number); }

Expr apply(Primitive primitive, Exprs operands, Node::Detail detail) {
  const DType dtype = operands.back()->dtype;
  Shape shape;
  for (Expr& operand : operands) {
    operand = cast(operand, dtype);
    shape = broadcastShapes(shape, operand->shape);
  }
  return makeNode(primitive, dtype, std::move(shape), std::move(operands), std::move(detail));
}

Expr cast(const Expr& a, DType dtype) {
  if (a->dtype == dtype) return a;
  if (a->primitive == Primitive::Constant) return constant(a->as<Literal>(), dtype);
  return makeNode(Primitive::Cast, dtype, a->shape, {a});
}

Expr rounded(const Expr& a, DType dtype) {
  return a->primitive == Primitive::Constant ? makeNode(Primitive::Cast, dtype, {}, {cast(a, dtype)}) : cast(a, dtype);
}

Expr broadcast(const Expr& a, const Shape& shape) {
  if (!broadcastsTo(a->shape, shape)) throw Error("{} does not broadcast to {}", describe(a->shape), describe(shape));
  return a->shape == shape ? a : makeNode(Primitive::Copy, a->dtype, shape, {a});
}

Expr copy(const Expr& a) { return makeNode(Primitive::Copy, a->dtype, a->shape, {a}); }

Expr mark(Primitive marker, const Expr& a) { return makeNode(marker, a->dtype, a->shape, {a}); }

Expr reduce(Primitive reduction, const Expr& a, const Axes& axes) {
  const Shape shape = reducedShape(a->shape, axes);
  if (shape == a->shape) return a;
  if (sizeOf(a->shape) == 0) return filled(reduction == Primitive::Sum ? 0 : -infinity, a->dtype, shape);
  return makeNode(reduction, a->dtype, shape, {a}, Reduction{axes});
}

Expr cumsum(const Expr& a, int axis) {
  if (a->shape[axis] == 1 || sizeOf(a->shape) == 0) return a;
  return makeNode(Primitive::Cumsum, a->dtype, a->shape, {a}, Reduction{{axis}});
}

Exprs fold(const Exprs& starts, const Exprs& items, const Axes& axes, const Exprs& next) {
  const Shape domain = domainOf(items);
  const Shape shape = reducedShape(domain, axes);
  Exprs states;
  for (const Expr& start : starts) states.push_back(broadcast(start, shape));
  if (sizeOf(domain) == 0) return states;

  Exprs operands = states;
  operands.insert(operands.end(), items.begin(), items.end());
  const Shape stacked = withExtent(aligned(shape, rankOf(shape) + 1), 0, std::ssize(starts));
  const Expr all = makeNode(Primitive::Fold, starts[0]->dtype, stacked, operands, Loop{axes, next});
  Box box = wholeBox(stacked);
  for (int64_t state = 0; state < std::ssize(states); ++state) {
    box[0] = {state, 1};
    states[state] = reshape(slice(all, box), shape);
  }
  return states;
}

Expr matmul(const Expr& a, const Expr& b) {
  const auto batchOf = [](const Expr& matrix) { return Shape(matrix->shape.begin(), matrix->shape.end() - 2); };
  if (a->shape.back() != b->shape[b->rank() - 2]) {
    throw Error("cannot multiply {} by {}: the inner extents differ", describe(a->shape), describe(b->shape));
  }
  Shape shape = broadcastShapes(batchOf(a), batchOf(b));
  shape.insert(shape.end(), {a->shape[a->rank() - 2], b->shape.back()});
  if (sizeOf(a->shape) == 0 || sizeOf(b->shape) == 0) return filled(0, b->dtype, shape);
  return makeNode(Primitive::Matmul, b->dtype, shape, {cast(a, b->dtype), b});
}

Expr gather(const Expr& source, const Expr& indices, int axis) {
  checkIndices(source, indices);
  const Shape shape = broadcastShapes(withExtent(source->shape, axis, 1), indices->shape);
  if (sizeOf(source->shape) == 0) return filled(0, source->dtype, shape);
  return makeNode(Primitive::Gather, source->dtype, shape, {source, indices}, axis);
}

Expr scatterAdd(const Expr& values, const Expr& indices, int axis, int64_t extent) {
  checkIndices(values, indices);
  const Shape domain = broadcastShapes(values->shape, indices->shape);
  const Shape shape = withExtent(domain, axis, extent);
  if (sizeOf(domain) == 0 || extent == 0) return filled(0, values->dtype, shape);
  return makeNode(Primitive::Scatter, values->dtype, shape, {broadcast(values, domain), indices}, axis);
}

Expr reshape(const Expr& a, const Shape& shape) {
  if (sizeOf(shape) != sizeOf(a->shape)) throw Error("cannot reshape {} to {}", describe(a->shape), describe(shape));
  return shape == a->shape ? a : makeNode(Primitive::Reshape, a->dtype, shape, {a});
}

Expr permute(const Expr& a, const Axes& order) {
  const Axes identity = allAxes(a->rank());
  if (!std::ranges::is_permutation(order, identity)) {
    throw Error("({}) is not an order of {} axes", joined(order), a->rank());
  }
  return order == identity ? a : makeNode(Primitive::Permute, a->dtype, extentsOn(a->shape, order), {a}, order);
}

Expr windows(const Expr& a, int64_t size, const Sliding& sliding) {
  const auto& [axis, step, dilation] = sliding;
  if (std::min({size, step, dilation}) < 1) throw Error("a window's size, step and dilation must be at least 1");
  const int64_t length = a->shape[axis];
  if (size - 1 > (length - 1) / dilation || length == 0)
    throw Error("a window of {} with dilation {} does not fit in {}", size, dilation, counted(length, "element"));
  Shape shape = withExtent(a->shape, axis, (length - 1 - (size - 1) * dilation) / step + 1);
  shape.push_back(size);
  return makeNode(Primitive::Windows, a->dtype, shape, {a},
                  Sliding{axis, std::min(step, length), std::min(dilation, length)});
}

Expr slice(const Expr& a, const Box& box) {
  return box == wholeBox(a->shape) ? a : makeNode(Primitive::Slice, a->dtype, shapeOf(box), {a}, box);
}

}  // namespace ulp
