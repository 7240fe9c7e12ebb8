#include "engine/graph/sums.hpp"

#include "engine/graph/compose.hpp"

namespace ulp {
namespace {

constexpr int64_t usualBlock = 16;

/// Adds neighbours, level by level. An odd one out waits for the next level.
Expr pairwiseSum(const Expr& a, const Axes& axes) {
  Expr level = flattenToLast(a, axes);
  const int last = level->rank() - 1;
  while (level->shape.back() > 1) {
    const int64_t pairs = level->shape.back() / 2;
    const int64_t odd = level->shape.back() % 2;
    level = sliceAxis(level, last, {0, pairs + odd, 2}) +
            pad(sliceAxis(level, last, {1, pairs, 2}), last, 0, odd, constantLike(-0.0, a));
  }
  return reshape(level, reducedShape(a->shape, axes));
}

Exprs kahanStep(const Exprs& slots) {
  const Expr term = slots[2] - slots[1];
  const Expr total = slots[0] + term;
  return {total, where(isFinite(total), (total - slots[0]) - term, 0)};  // inf - inf would turn an infinite sum to NaN
}

Exprs plainStep(const Exprs& slots) { return {slots[0] + slots[1]}; }

/// Left to right.
Expr runningTotals(const Expr& a, int axis, bool compensated) {
  const Shape slices = reducedShape(a->shape, {axis});
  Exprs operands(compensated ? 2 : 1, filled(-0.0, a->dtype, slices));
  const int64_t size = sizeOf(a->shape) + std::ssize(operands) * sizeOf(slices);
  operands.push_back(a);
  Exprs slots;
  for (int number = 0; number < std::ssize(operands); ++number) slots.push_back(slot(number, a->dtype));
  const Expr flat = makeNode(Primitive::Fold, a->dtype, {size}, operands,
                             Loop{{axis}, compensated ? kahanStep(slots) : plainStep(slots), true});
  return reshape(sliceAxis(flat, 0, {0, sizeOf(a->shape)}), a->shape);
}

/// Running totals within each block, plus the total of the blocks before it, which is found in the same way.
Expr blockedTotals(const Expr& a, int axis, int64_t block) {
  const int64_t length = a->shape[axis];
  if (length <= block) return runningTotals(a, axis, false);
  const int64_t blocks = divideUp(length, block);
  const Expr nothing = constantLike(-0.0, a);
  const Expr padded = pad(a, axis, 0, blocks * block - length, nothing);
  Shape shape = a->shape;
  shape[axis] = blocks;
  shape.insert(shape.begin() + axis + 1, block);
  const Expr within = runningTotals(reshape(padded, shape), axis + 1, false);
  const Expr ends = sliceAxis(sliceAxis(within, axis + 1, {block - 1, 1}), axis, {0, blocks - 1});
  const Expr totals = pad(blockedTotals(ends, axis, block), axis, 1, 0, nothing) + within;
  return sliceAxis(reshape(totals, padded->shape), axis, {0, length});
}

}  // namespace

Expr sumInOrder(const Expr& a, const Axes& axes, SumOrder order) {
  const Expr zero = constantLike(0, a);
  if (order == SumOrder::Pairwise) return pairwiseSum(a, axes);
  return order == SumOrder::Kahan ? foldInLanes({zero, zero}, {a}, axes, kahanStep)[0]
                                  : foldInLanes({zero}, {a}, axes, plainStep)[0];
}

Expr cumsumInOrder(const Expr& a, int axis, SumOrder order) {
  if (order == SumOrder::Sequential || order == SumOrder::Kahan)
    return runningTotals(a, axis, order == SumOrder::Kahan);
  return blockedTotals(a, axis, order == SumOrder::Pairwise || isNarrow(a->dtype) ? 2 : usualBlock);
}

}  // namespace ulp
