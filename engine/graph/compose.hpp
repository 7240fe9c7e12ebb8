#pragma once

#include "engine/graph/build.hpp"

// Operations made of several primitives, which therefore need no gradient rule and no executor code.

namespace ulp {

Expr swapLastAxes(const Expr& a);
Axes inverseOf(const Axes& order);
Expr sliceAxis(const Expr& a, int axis, Range range);
Expr flipped(const Expr& a, int axis);

/// Undoes broadcasting: reduces `a` over the axes that `shape` lacks or has at extent 1.
Expr reduceTo(Primitive reduction, const Expr& a, const Shape& shape);

/// Each element's row-major number within its slice.
Expr positionIn(const Shape& shape, const Axes& axes);

/// 1 at `at`, else 0.
Expr oneHot(const Shape& shape, const Coordinates& at, DType dtype);

/// The other axes in order, then `axes` merged into one.
Expr flattenToLast(const Expr& a, const Axes& axes);

/// A gather that gives `fill` for an index outside the axis.
Expr gatherOr(const Expr& a, const Expr& indices, int axis, const Expr& fill);

/// `a` with `step` - 1 zeros after each position on `axis`.
Expr spacedOut(const Expr& a, int axis, int64_t step);

Expr pad(const Expr& a, int axis, int64_t before, int64_t after, const Expr& fill);
Expr concatenate(const Expr& a, const Expr& b, int axis);

/// `a` rounded to `format` as a function in its own right, which stays when the graph is widened. So is its gradient.
Expr roundedExactly(const Expr& a, DType format);

/// `value`, with gradients by `operands` that `backward` gives in place of derived ones.
Expr withBackward(const Expr& value, Exprs operands, GradientRule backward);

/// From the states and the items, or from two sets of states, to the new states.
using FoldStep = std::function<Exprs(const Exprs&)>;

/// Runs `step` along `axes`. Position i goes to lane i mod `lanes`, a power of two; `merge` joins lanes by halves.
Exprs foldInLanes(const Exprs& starts, const Exprs& items, const Axes& axes, const FoldStep& step, int64_t lanes = 1,
                  const FoldStep& merge = {});

}  // namespace ulp
