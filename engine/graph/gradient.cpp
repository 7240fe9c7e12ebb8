#include "engine/graph/gradient.hpp"

#include <numbers>
#include <unordered_set>

#include "engine/graph/compose.hpp"

namespace ulp {
namespace {

Expr gaussian(const Expr& a) {
  const Expr pi = constant(Literal{std::numbers::pi, "pi"}, a->dtype);
  return exp(-(a * a)) * (constantLike(2, a) / sqrt(pi));
}

/// 1 - tanh² cancels as tanh nears 1.
Expr tanhSlope(const Expr& a, const Expr& result) {
  const Expr e = exp(abs(a) * -2);
  return where(mark(Primitive::Anchor, less(abs(a), 0.5)), constantLike(1, a) - result * result,
               e * 4 / ((e + 1) * (e + 1)));
}

/// 1 + a² would overflow long before the slope underflows.
Expr atanGradient(const Expr& a, const Expr& gradient) {
  const Expr isSmall = mark(Primitive::Anchor, less(abs(a), 1));
  const Expr large = where(isSmall, 1, a);
  const Expr small = where(isSmall, a, constantLike(1, a) / large);
  return gradient / (small * small + 1) / large / large;
}

/// Ties share the gradient, and a NaN result passes NaN on.
Expr maxGradient(const Expr& a, const Expr& result, const Expr& gradient, const Axes& axes) {
  const Expr tied = equal(a, result);
  const Expr count = mark(Primitive::Anchor, sum(cast(tied, defaultCompute(a->dtype)), axes));
  return where(equal(result, result), where(tied, gradient / cast(count, a->dtype), 0), result);
}

Expr sliceGradient(Expr gradient, const Box& box, const Shape& shape) {
  for (int axis = 0; axis < rankOf(shape); ++axis) {
    Range range = box[axis];
    if (range.step == -1) {
      gradient = flipped(gradient, axis);
      range = {range.start - range.count + 1, range.count};
    }
    if (range.step == 1) {
      gradient = pad(gradient, axis, range.start, shape[axis] - range.start - range.count, constantLike(0, gradient));
    } else {
      const Expr targets =
          position(gradient->shape, axis) * static_cast<double>(range.step) + static_cast<double>(range.start);
      gradient = scatterAdd(gradient, targets, axis, shape[axis]);
    }
  }
  return gradient;
}

/// Each element collects from the windows that hold it. That is a gather, which unlike a scatter needs no order.
Expr windowsGradient(const Expr& gradient, const Sliding& sliding, const Shape& shape) {
  constexpr int64_t shortAxis = 16;  // loops are slow along one, so it does not stay last
  Axes order = allAxes(rankOf(shape));
  if (shape.back() < shortAxis) std::ranges::rotate(order, order.end() - 1);
  const int along = inverseOf(order)[sliding.axis] + 1;
  Axes tapsFirst = order;
  tapsFirst.insert(tapsFirst.begin(), rankOf(shape));
  const Expr byStart = spacedOut(permute(gradient, tapsFirst), along, sliding.step);

  Shape domain = byStart->shape;
  domain[along] = shape[sliding.axis];
  const Expr start = position(domain, along) - position(domain, 0) * static_cast<double>(sliding.dilation);
  const Expr terms = gatherOr(byStart, start, along, constantLike(0, gradient));
  return permute(reshape(sum(terms, {0}), extentsOn(shape, order)), inverseOf(order));
}

/// The nodes on a path from a source, the only ones whose gradients are worth building.
std::unordered_set<const Node*> dependentOn(const Exprs& sources, const Exprs& order) {
  std::unordered_set<const Node*> dependent;
  for (const Expr& source : sources) dependent.insert(source.get());
  for (const Expr& node : order) {
    const bool blocks = node->primitive == Primitive::Detach || isAnchor(node->primitive);
    const auto isDependent = [&](const Expr& operand) { return dependent.contains(operand.get()); };
    if (!blocks && isFloat(node->dtype) && std::ranges::any_of(node->operands, isDependent))
      dependent.insert(node.get());
  }
  return dependent;
}

}  // namespace

Expr pullBack(const Expr& node, size_t operand, const Expr& gradient) {
  const Expr& g = gradient;
  const Expr& a = node->operands.front();
  const Expr& b = node->operands.back();
  const bool first = operand == 0;
  const auto of = [&](Primitive function) { return apply(function, {a}); };
  const auto logOfTwo = [&] { return apply(Primitive::Log, {constantLike(2, a)}); };
  switch (node->primitive) {
    case Primitive::Neg: return -g;
    case Primitive::Abs: return where(less(a, 0), -g, where(equal(a, 0), 0, g));
    case Primitive::Sqrt: return g / (node * 2);
    case Primitive::Exp: return g * node;
    case Primitive::Expm1: return g * exp(a);
    case Primitive::Log: return g / a;
    case Primitive::Log1p: return g / (a + 1);
    case Primitive::Tanh: return g * tanhSlope(a, node);
    case Primitive::Sin: return g * of(Primitive::Cos);
    case Primitive::Cos: return -(g * of(Primitive::Sin));
    case Primitive::Tan: return g * (node * node + 1);
    case Primitive::Atan: return atanGradient(a, g);
    case Primitive::Sinh: return g * of(Primitive::Cosh);
    case Primitive::Cosh: return g * of(Primitive::Sinh);
    case Primitive::Log2: return g / a / logOfTwo();
    case Primitive::Exp2: return g * logOfTwo() * node;
    case Primitive::Erf: return g * gaussian(a);
    case Primitive::Erfc: return -(g * gaussian(a));
    case Primitive::Add: return g;
    case Primitive::Sub: return first ? g : -g;
    case Primitive::Mul: return g * (first ? b : a);
    case Primitive::Div: return first ? g / b : -g * (node / b);
    case Primitive::Maximum: return where(equal(a, b), g * 0.5, where(first ? less(a, b) : less(b, a), 0, g));
    case Primitive::Ldexp: return first ? apply(Primitive::Ldexp, {g, b}) : Expr{};
    case Primitive::Select: return first ? Expr{} : (operand == 1 ? where(a, g, 0) : where(a, 0, g));
    case Primitive::Fma: return operand == 2 ? g : g * node->operands[1 - operand];
    case Primitive::Rescue:
    case Primitive::Copy:
    case Primitive::Cast: return g;
    case Primitive::Gather: return first ? scatterAdd(g, b, node->as<int>(), a->shape[node->as<int>()]) : Expr{};
    case Primitive::Scatter: return first ? gather(g, b, node->as<int>()) : Expr{};
    case Primitive::Sum: return broadcast(g, a->shape);
    case Primitive::Max: return maxGradient(a, node, g, axesOf(*node.get()));
    case Primitive::Cumsum: {
      const int axis = axesOf(*node.get())[0];
      return flipped(cumsum(flipped(g, axis), axis), axis);
    }
    case Primitive::Matmul: return first ? matmul(g, swapLastAxes(b)) : matmul(swapLastAxes(a), g);
    case Primitive::Reshape: return reshape(g, a->shape);
    case Primitive::Permute: return permute(g, inverseOf(node->as<Axes>()));
    case Primitive::Slice: return sliceGradient(g, node->as<Box>(), a->shape);
    case Primitive::Windows: return windowsGradient(g, node->as<Sliding>(), a->shape);
    case Primitive::Fold: throw Error("a fold has no derived gradient: give backward steps after y, or detach it");
    default: return {};
  }
}

Exprs gradients(const Expr& result, const Expr& seed, const Exprs& sources, const GradientListener& listener) {
  const Exprs order = topologicalOrder({result});
  const auto dependent = dependentOn(sources, order);
  NodeMap<Expr> totals{{result.get(), reduceTo(Primitive::Sum, cast(seed, result->dtype), result->shape)}};
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const Expr gradient = totals[node->get()];
    if (!gradient || !dependent.contains(node->get()) || std::ranges::contains(sources, *node)) continue;
    const bool custom = (*node)->primitive == Primitive::Custom;
    const Exprs given = custom ? (*(*node)->as<Backward>())(*node, gradient) : Exprs{};
    for (size_t index = custom ? 1 : 0; index < (*node)->operands.size(); ++index) {
      const Expr& operand = (*node)->operands[index];
      if (!dependent.contains(operand.get())) continue;
      Expr part = custom ? given[index - 1] : pullBack(*node, index, gradient);
      if (!part) continue;
      part = cast(reduceTo(Primitive::Sum, part, operand->shape), operand->dtype);
      Expr& total = totals[operand.get()];
      total = total ? total + part : part;
      if (listener) listener(*node, total);
    }
  }
  Exprs results;
  for (const Expr& source : sources) {
    const Expr& total = totals[source.get()];
    results.push_back(total ? total : filled(0, source->dtype, source->shape));
  }
  return results;
}

}  // namespace ulp
