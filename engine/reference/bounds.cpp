#include "engine/reference/bounds.hpp"

#include <bit>
#include <cmath>

#include "engine/graph/compose.hpp"
#include "engine/graph/gradient.hpp"

namespace ulp {
namespace {

using P = Primitive;

/// A null bound means exact.
Expr plus(const Expr& a, const Expr& b) {
  if (!a || !b) return a ? a : b;
  return a + b;
}

Expr orZero(const Expr& bound, const Expr& node) { return bound ? bound : constantLike(0, node); }
Expr whole(const Expr& bound, const Expr& node) { return broadcast(orZero(bound, node), node->shape); }
Expr finitePart(const Expr& a) { return where(isFinite(a), abs(a), 0); }

class BoundBuilder {
 public:
  BoundBuilder(Rate rounding, double shrink) : rounding_(rounding), shrink_(shrink) {}

  Exprs boundsOf(const Exprs& roots) {
    for (const Expr& node : topologicalOrder(roots, [&](const Expr& other) { return bounds_.contains(other.get()); })) {
      bounds_[node.get()] = isFloat(node->dtype) ? boundOf(node) : Expr{};
    }
    Exprs results;
    for (const Expr& root : roots) results.push_back(orZero(bounds_[root.get()], root));
    return results;
  }

 private:
  Expr of(const Expr& node) { return bounds_.at(node.get()); }

  [[nodiscard]] Expr charge(P primitive, const Expr& result, const Expr& a, const Expr& b) const {
    return apply(P::Charge, {result, a, b}, Rate{infoOf(primitive).roundoffs * rounding_.relative, rounding_.absolute});
  }

  /// 4u sqrt(n) (|sum t| + |t|_2).
  [[nodiscard]] Expr sumCharge(const Expr& total, const Expr& squares, int64_t terms) const {
    const Expr witness = where(equal(total, 0), squares, total);
    return charge(P::Sum, (abs(total) + sqrt(squares)) * std::sqrt(static_cast<double>(terms)), witness, witness);
  }

  /// Infinite if the wider arithmetic's own error could span `distance`.
  [[nodiscard]] Expr doubt(const Expr& distance, const Expr& bound) const {
    return where(less(abs(distance), bound * (4 * shrink_)), infinity, where(equal(bound, infinity), bound, 0));
  }

  /// A divisor is often the same all along a slice, and then its part is better worked out once.
  static Expr spreadOf(const Expr& node, size_t operand, const Expr& bound) {
    const Expr& divisor = node->operands.back();
    if (node->primitive != P::Div || sizeOf(divisor->shape) == sizeOf(node->shape))
      return pullBack(node, operand, bound);
    return operand == 0 ? bound * (constantLike(1, divisor) / divisor) : node * (bound / divisor);
  }

  /// The chain rule again: an operand's error spreads like a gradient.
  Expr smooth(const Expr& node) {
    const P primitive = node->primitive;
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    // Outside its domain a function gives NaN, and does so exactly.
    const bool partial = primitive == P::Log || primitive == P::Log1p || primitive == P::Sqrt;
    Expr total = charge(primitive, node, a, partial ? where(equal(node, node), a, 0) : (primitive == P::Ldexp ? a : b));
    // A square's error has a second-order term, without which that of an uncertain zero would be none.
    if (primitive == P::Mul && a == b && of(a)) return apply(P::Accrue, {total, of(a) * (abs(a) * 2 + of(a)), of(a)});
    if (primitive == P::Add || primitive == P::Sub) return plus(total, plus(of(a), of(b)));
    for (size_t index = 0; index < node->operands.size(); ++index) {
      const Expr& operand = node->operands[index];
      Expr bound = of(operand);
      const Expr spread = bound ? spreadOf(node, index, bound) : Expr{};
      if (!spread) continue;

      const bool pole = primitive == P::Log || primitive == P::Sqrt || (primitive == P::Div && index == 1);
      if (pole || primitive == P::Log1p) bound = doubt(pole ? operand : operand + 1, bound);
      total = apply(P::Accrue, {total, spread, bound});
    }
    return total;
  }

  Expr product(const Expr& node) {
    const Expr a = finitePart(node->operands[0]);
    const Expr b = finitePart(node->operands[1]);
    Expr total = sumCharge(node, matmul(a * a, b * b), a->shape.back());
    if (of(node->operands[0])) total = total + matmul(whole(of(node->operands[0]), a), b);
    if (of(node->operands[1])) total = total + matmul(a, whole(of(node->operands[1]), b));
    return where(equal(total, total), total, infinity);
  }

  /// A second fold, which carries each state's bound beside it.
  Expr loop(const Expr& node) {
    const Loop& inner = node->as<Loop>();
    const auto states = static_cast<int>(inner.next.size());
    const auto items = static_cast<int>(node->operands.size()) - states;
    BoundBuilder body(rounding_, shrink_);
    Exprs next = rewrite(inner.next, [&](const Expr& part, Exprs operands) {
      if (part->primitive != P::Slot) return withOperands(part, std::move(operands));
      const bool isState = part->as<int>() < states;
      Expr moved = slot(part->as<int>() + (isState ? 0 : states), part->dtype);
      body.bounds_[moved.get()] =
          isFloat(part->dtype) ? slot(moved->as<int>() + (isState ? states : items), part->dtype) : Expr{};
      return moved;
    });
    for (const Expr& bound : body.boundsOf(next)) next.push_back(bound);
    std::array<Exprs, 2> operands{Exprs(node->operands.begin(), node->operands.begin() + states),
                                  Exprs(node->operands.begin() + states, node->operands.end())};
    for (Exprs& group : operands) {
      for (const Expr& operand : Exprs(group)) group.push_back(orZero(of(operand), operand));
    }
    const Exprs results = fold(operands[0], operands[1], inner.axes, next);
    Expr stacked;
    for (const Expr& bound : Exprs(results.begin() + states, results.end())) {
      const Expr layer = reshape(bound, aligned(bound->shape, node->rank()));
      stacked = stacked ? concatenate(stacked, layer, 0) : layer;
    }
    return stacked;
  }

  Expr boundOf(const Expr& node) {
    if (node->primitive == P::Constant)
      return node->as<Literal>().exact.empty() ? Expr{} : charge(P::Ldexp, node, node, node);
    if (node->operands.empty() || isAnchor(node->primitive) || node->primitive == P::Exponent) return {};
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    switch (node->primitive) {
      case P::Sum: {
        const Axes axes = axesOf(*node.get());
        return plus(sumCharge(node, sum(a * a, axes), sizeOf(extentsOn(a->shape, axes))),
                    of(a) ? sum(whole(of(a), a), axes) : Expr{});
      }
      case P::Scatter: {
        const auto scattered = [&](const Expr& values) { return withOperands(node, {values, b}); };
        const Expr terms = scattered(filled(1, a->dtype, a->shape));
        const Expr size = scattered(finitePart(a));
        return plus(charge(P::Scatter, size * sqrt(terms), size, terms + -1),
                    of(a) ? scattered(whole(of(a), a)) : Expr{});
      }
      case P::Matmul: return product(node);
      case P::Fold: return loop(node);
      default: return infoOf(node->primitive).roundoffs > 0 ? smooth(node) : inherited(node);
    }
  }

  /// For primitives that do not round.
  Expr inherited(const Expr& node) {
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    if (node->primitive == P::Select) {
      const Expr& chosen = node->operands[1];
      return plus(of(chosen) || of(b) ? where(a, orZero(of(chosen), node), orZero(of(b), node)) : Expr{},
                  of(a) ? doubt(a, of(a)) : Expr{});
    }
    if (isComparison(node->primitive)) return of(a) || of(b) ? doubt(a - b, plus(of(a), of(b))) : Expr{};
    if (node->primitive == P::Maximum) return of(a) && of(b) ? maximum(of(a), of(b)) : plus(of(a), of(b));
    const bool moves = node->family() == Family::View || node->primitive == P::Gather || node->primitive == P::Max;
    if (!moves || !of(a)) return of(a);
    Exprs operands = node->operands;
    operands[0] = whole(of(a), a);
    return withOperands(node, operands);
  }

  Rate rounding_;
  double shrink_;
  NodeMap<Expr> bounds_;
};

}  // namespace

Exprs errorBounds(const Exprs& roots, Rate rounding, double shrink) {
  return BoundBuilder(rounding, shrink).boundsOf(roots);
}

int shrinkExponent(const Exprs& roots, DType working, int bits) {
  // The bound charges sums statistically. In the worst case a pairwise sum loses up to 2^3 times that, and a blocked
  // f64 matmul k/4 times; one more factor of 2 covers second-order terms.
  int slack = 4;
  for (const Expr& node : topologicalOrder(roots)) {
    if (node->primitive != Primitive::Matmul || node->dtype != DType::F64) continue;
    slack =
        std::max(slack, static_cast<int>(std::bit_width(static_cast<uint64_t>(node->operands[0]->shape.back()))) - 1);
  }
  return formatOf(working).mantissaBits + 1 - bits + slack;
}

}  // namespace ulp
