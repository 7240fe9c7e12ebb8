#include "engine/graph/compose.hpp"

#include <bit>

namespace ulp {
namespace {

Exprs slotsFor(const Exprs& starts, const Exprs& items) {
  Exprs slots;
  for (const Exprs* operands : {&starts, &items}) {
    for (const Expr& operand : *operands) slots.push_back(slot(static_cast<int>(slots.size()), operand->dtype));
  }
  return slots;
}

Exprs checkedStep(const FoldStep& step, const Exprs& arguments, const Exprs& starts) {
  Exprs next = step(arguments);
  if (next.size() != starts.size()) {
    throw Error("the fold has {}, but its step gives {}", counted(std::ssize(starts), "state"), next.size());
  }
  for (Expr& state : next) state = cast(state, starts[0]->dtype);
  return next;
}

Exprs loopBody(const FoldStep& step, const Exprs& slots, const Exprs& starts) {
  Exprs next = checkedStep(step, slots, starts);
  for (const Expr& node : topologicalOrder(next)) {
    const bool scalar = node->shape.empty() && node->primitive != Primitive::Input && node->family() != Family::View;
    if (!scalar) throw Error("a fold's step can use only its states, its items and numbers");
  }
  return next;
}

}  // namespace

Expr swapLastAxes(const Expr& a) {
  if (a->rank() < 2) throw Error("a tensor of shape {} has no two axes to swap", describe(a->shape));
  Axes order = allAxes(a->rank());
  std::swap(order.back(), order[order.size() - 2]);
  return permute(a, order);
}

Axes inverseOf(const Axes& order) {
  Axes inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Expr sliceAxis(const Expr& a, int axis, Range range) {
  Box box = wholeBox(a->shape);
  box[axis] = range;
  return slice(a, box);
}

Expr flipped(const Expr& a, int axis) { return sliceAxis(a, axis, {a->shape[axis] - 1, a->shape[axis], -1}); }

Expr reduceTo(Primitive reduction, const Expr& a, const Shape& shape) {
  const Expr whole = broadcast(a, broadcastShapes(a->shape, shape));
  const Shape wanted = aligned(shape, whole->rank());
  Axes axes;
  for (int axis = 0; axis < whole->rank(); ++axis) {
    if (wanted[axis] != whole->shape[axis]) axes.push_back(axis);
  }
  return reshape(reduce(reduction, whole, axes), shape);
}

Expr positionIn(const Shape& shape, const Axes& axes) {
  Expr number;
  for (const int axis : axes) {
    number = number ? number * static_cast<double>(shape[axis]) + position(shape, axis) : position(shape, axis);
  }
  return number ? number : filled(0, DType::Index, Shape(shape.size(), 1));
}

Expr oneHot(const Shape& shape, const Coordinates& at, DType dtype) {
  Expr hot = constant(1, dtype);
  for (int axis = 0; axis < rankOf(shape); ++axis)
    hot = equal(position(shape, axis), static_cast<double>(at[axis])) * hot;
  return hot;
}

Expr flattenToLast(const Expr& a, const Axes& axes) {
  Axes order = otherAxes(axes, a->rank());
  Shape shape = extentsOn(a->shape, order);
  order.insert(order.end(), axes.begin(), axes.end());
  shape.push_back(sizeOf(extentsOn(a->shape, axes)));
  return reshape(permute(a, order), shape);
}

Expr gatherOr(const Expr& a, const Expr& indices, int axis, const Expr& fill) {
  const Expr last = constantLike(static_cast<double>(a->shape[axis] - 1), indices);
  return where(maximum(less(indices, 0), less(last, indices)), fill, gather(a, indices, axis));
}

Expr pad(const Expr& a, int axis, int64_t before, int64_t after, const Expr& fill) {
  if (before < 0 || after < 0) throw Error("padding cannot be negative");
  if (before + after == 0) return a;
  Shape shape = a->shape;
  shape[axis] += before + after;
  return gatherOr(a, position(shape, axis) + static_cast<double>(-before), axis, fill);
}

Expr spacedOut(const Expr& a, int axis, int64_t step) {
  if (step == 1) return a;
  Shape shape = a->shape;
  shape.insert(shape.begin() + axis + 1, 1);
  const Expr column = reshape(a, shape);
  shape[axis + 1] = step;
  Shape merged = a->shape;
  merged[axis] *= step;
  return reshape(where(equal(position(shape, axis + 1), 0), column, 0), merged);
}

Expr concatenate(const Expr& a, const Expr& b, int axis) {
  if (a->rank() != b->rank() || reducedShape(a->shape, {axis}) != reducedShape(b->shape, {axis})) {
    throw Error("cannot concatenate {} and {} on axis {}", describe(a->shape), describe(b->shape), axis);
  }
  return pad(a, axis, 0, b->shape[axis], b->shape[axis] == 0 ? b : pad(b, axis, a->shape[axis], 0, constantLike(0, b)));
}

Expr roundedExactly(const Expr& a, DType format) {
  const Format& target = formatOf(format);
  const auto holds = [](const Expr& test) { return mark(Primitive::Anchor, test); };
  const Expr given = target.specials == Specials::Scale
                         ? where(holds(less(-a, 0)), maximum(a, constantLike(target.smallestNormal(), a)), notANumber)
                         : a;
  const Expr binade = apply(Primitive::Exponent, {maximum(abs(given), constantLike(target.smallestNormal(), a))});
  const Expr spacing = mark(Primitive::Anchor, binade + -target.mantissaBits);
  const Expr nearest =
      apply(Primitive::Ldexp, {apply(Primitive::Round, {apply(Primitive::Ldexp, {given, -spacing})}), spacing});
  const Expr largest = constantLike(target.largest, a);
  const Expr value = target.specials == Specials::None
                         ? where(holds(equal(nearest, nearest)), maximum(-maximum(-nearest, -largest), -largest), 0)
                         : where(holds(less(largest, abs(nearest))), nearest * target.overflow, nearest);
  return withBackward(value, {a},
                      [format](const Expr&, const Expr& gradient) { return Exprs{roundedExactly(gradient, format)}; });
}

Expr withBackward(const Expr& value, Exprs operands, GradientRule backward) {
  operands.insert(operands.begin(), value);
  return makeNode(Primitive::Custom, value->dtype, value->shape, std::move(operands),
                  std::make_shared<GradientRule>(std::move(backward)));
}

Exprs foldInLanes(const Exprs& starts, const Exprs& items, const Axes& axes, const FoldStep& step, int64_t lanes,
                  const FoldStep& merge) {
  const Exprs slots = slotsFor(starts, items);
  Exprs next = loopBody(step, slots, starts);
  if (lanes == 1) return fold(starts, items, axes, next);
  if (lanes < 1 || lanes > 1024 || !std::has_single_bit(static_cast<uint64_t>(lanes)) || !merge) {
    throw Error("a fold's lanes must be a power of two up to 1024, and need a merge");
  }

  const Shape domain = domainOf(items);
  const int64_t length = sizeOf(extentsOn(domain, axes));
  Shape laned = extentsOn(domain, otherAxes(axes, rankOf(domain)));
  const int stepAxis = rankOf(laned);
  laned.insert(laned.end(), {divideUp(length, lanes), lanes});
  Exprs lanedItems;
  for (const Expr& item : items) {
    const Expr flat = flattenToLast(broadcast(item, domain), axes);
    lanedItems.push_back(
        reshape(pad(flat, stepAxis, 0, laned[stepAxis] * lanes - length, constantLike(0, flat)), laned));
  }
  // Past the end of the slice a lane keeps its state.
  lanedItems.push_back(less(positionIn(laned, {stepAxis, stepAxis + 1}), static_cast<double>(length)));
  const Expr inside = slot(static_cast<int>(slots.size()), DType::Index);
  for (size_t state = 0; state < next.size(); ++state) next[state] = where(inside, next[state], slots[state]);

  Exprs states = fold(starts, lanedItems, {stepAxis}, next);
  for (int64_t half = lanes / 2; half >= 1; half /= 2) {
    Exprs halves;
    for (const int64_t start : {int64_t{0}, half}) {
      for (const Expr& state : states) halves.push_back(sliceAxis(state, stepAxis + 1, {start, half}));
    }
    states = checkedStep(merge, halves, starts);
    for (Expr& state : states) state = broadcast(state, halves[0]->shape);
  }
  for (Expr& state : states) state = reshape(state, reducedShape(domain, axes));
  return states;
}

}  // namespace ulp
