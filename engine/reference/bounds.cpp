#include "engine/reference/bounds.hpp"

#include <cmath>
#include <set>

#include "engine/graph/gradient.hpp"
#include "engine/reference/propagation.hpp"

namespace ulp {
namespace {

using P = Primitive;

Expr finitePart(const Expr& a) { return where(isFinite(a), abs(a), 0); }

bool isLogarithm(P primitive) { return primitive == P::Log || primitive == P::Log2; }

/// What the form of a graph tells about the error of one of its nodes.
struct Traits {
  bool rounds = false;    ///< it has an error at all
  bool cancels = false;   ///< that error may be large beside its value
  std::set<Axes> summed;  ///< the axes of the sums behind it, counted from the end
  /// Its terms come from different slices, so their errors add up as independent ones do: as the root of their squares.
  bool inQuadrature = false;
  double slack = 1;  ///< how many times the bound the error may be at worst
};

Traits traitsOf(const Expr& node, const NodeMap<Traits>& known) {
  const P primitive = node->primitive;
  Traits own;
  if (isAnchor(primitive) || primitive == P::Exponent) return own;
  for (size_t index = 0; index < (node->family() == Family::Marker ? 1 : node->operands.size()); ++index) {
    const Traits& operand = known.at(node->operands[index].get());
    own.rounds = own.rounds || operand.rounds;
    own.cancels = own.cancels || operand.cancels;
    own.summed.insert(operand.summed.begin(), operand.summed.end());
    own.slack = std::max(own.slack, operand.slack);
  }
  const bool sweeps = primitive == P::Sum || node->family() == Family::Compound;
  own.cancels =
      own.cancels || sweeps ||
      (own.rounds && (primitive == P::Add || primitive == P::Sub || isLogarithm(primitive) || isPeriodic(primitive)));
  if (primitive == P::Sum || primitive == P::Matmul) {
    Axes axes = primitive == P::Sum ? axesOf(*node.get()) : Axes{node->operands[0]->rank() - 1};
    const auto terms = static_cast<double>(sizeOf(extentsOn(node->operands[0]->shape, axes)));
    for (int& axis : axes) axis -= node->rank();
    if (primitive == P::Sum) own.summed.insert(axes);
    own.inQuadrature = own.rounds && (primitive == P::Matmul || own.summed.size() > 1);
    // By Cauchy and Schwarz, errors add up to at most sqrt(n) times the root of their squares. A pairwise sum loses
    // at most log2(n) / 4 times its charge, and a blocked f64 product n / 4 times.
    const double ownSlack = (primitive == P::Matmul && node->dtype == DType::F64 ? terms : std::log2(terms)) / 4;
    own.slack = own.inQuadrature ? 2 * std::max(own.slack * std::sqrt(terms), ownSlack) : std::max(own.slack, ownSlack);
  }
  // Running totals take up to 16 roundings at each of log16(n) levels.
  if (primitive == P::Cumsum) own.slack += std::log2(16 * node->shape[axesOf(*node.get())[0]]);
  if (primitive == P::Scatter) own.slack = std::max(own.slack, 8.0);
  own.rounds = own.rounds || sweeps || infoOf(primitive).roundoffs > 0 ||
               (primitive == P::Constant && !node->as<Literal>().exact.empty());
  return own;
}

NodeMap<Traits> traitsOf(const Exprs& roots) {
  NodeMap<Traits> traits;
  for (const Expr& node : topologicalOrder(roots)) traits[node.get()] = traitsOf(node, traits);
  return traits;
}

/// The wider arithmetic has the range for any input times any power of two that scales it.
bool scalesAnInput(const Expr& node) {
  return node->primitive == P::Mul && sourceBehind(*node->operands[0].get()).primitive == P::Input &&
         isPowerOfTwo(node->operands[1]);
}

class BoundBuilder : public Propagation {
 public:
  BoundBuilder(const Exprs& roots, Rate rounding, double shrink, Zeros zeros)
      : traits_(traitsOf(roots)), rounding_(rounding), shrink_(shrink), isWary_(zeros == Zeros::Wary) {}

 private:
  /// `underflows` is how many of the smallest subnormal it may lose besides.
  [[nodiscard]] Expr charge(P primitive, const Expr& result, const Expr& a, const Expr& b, double underflows) const {
    return apply(P::Charge, {result, a, b},
                 Rate{infoOf(primitive).roundoffs * rounding_.relative, underflows * rounding_.absolute});
  }

  /// 4u sqrt(n) (|sum t| + |t|_2).
  [[nodiscard]] Expr sumCharge(const Expr& total, const Expr& squares, const Expr& terms, double underflows) const {
    const Expr anyTerm = where(equal(total, 0), squares, total);
    return charge(P::Sum, (abs(total) + sqrt(squares)) * sqrt(terms), anyTerm, anyTerm, underflows);
  }

  /// Infinite if the wider arithmetic's own error could span `distance`.
  [[nodiscard]] Expr doubt(const Expr& distance, const Expr& bound) const {
    return where(less(abs(distance), bound * (4 * shrink_)), infinity, where(equal(bound, infinity), bound, 0));
  }

  /// A fold's body has no traits, and may do anything.
  [[nodiscard]] bool mayCancel(const Expr& node) const {
    return !traits_.contains(node.get()) || traits_.at(node.get()).cancels;
  }

  /// Zero only if `a` is exactly that.
  Expr reachOf(const Expr& a) { return of(a) ? abs(a) + of(a) : a; }

  Expr spreadOf(const Expr& node, size_t operand) {
    const Expr bound = of(node->operands[operand]);
    const Expr& b = node->operands.back();
    // Without the second-order term, the product of two uncertain zeros would be certain.
    if (node->primitive == P::Mul && operand == 0 && of(b)) return bound * reachOf(b);
    // A far smaller exponential, whose argument is in doubt, may come to tie with the largest.
    if (node->primitive == P::Exp && mayCancel(b))
      return bound * exp(-maximum(-(b + bound * 0.5), -maximum(b, constantLike(0, b))));
    // Where a function turns, its slope says nothing.
    if (node->primitive == P::Cosh || isPeriodic(node->primitive))
      return abs(pullBack(node, operand, bound)) + bound * bound * shrink_;
    // A divisor is often the same all along a slice, and then its part is better worked out once.
    if (node->primitive != P::Div || sizeOf(b->shape) == sizeOf(node->shape)) return pullBack(node, operand, bound);
    return operand == 0 ? bound * (constantLike(1, b) / b) : node * (bound / b);
  }

  /// Stands in for a spread that is not finite. It is unbounded if the result hangs on the operand's side of a pole.
  Expr fallbackOf(const Expr& node, size_t index) {
    const P primitive = node->primitive;
    const Expr& operand = node->operands[index];
    if (primitive == P::Log1p) return doubt(operand + 1, of(operand));
    if (isLogarithm(primitive) || primitive == P::Sqrt || (primitive == P::Div && index == 1))
      return doubt(operand, of(operand));
    if (!isWary_ || (primitive != P::Mul && primitive != P::Div)) return of(operand);
    // Times an infinity, or over a zero, its sign decides between two infinities and NaN.
    return where(less(abs(operand), of(operand) * (4 * shrink_)), infinity, of(operand));
  }

  /// The chain rule again: an operand's error spreads like a gradient.
  Expr smooth(const Expr& node) {
    const P primitive = node->primitive;
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    if (primitive == P::Add || primitive == P::Sub) return plus(charge(primitive, node, a, b, 0), plus(of(a), of(b)));
    // Outside its domain a function gives NaN, and does so exactly.
    const bool partial = isLogarithm(primitive) || primitive == P::Log1p || primitive == P::Sqrt;
    // An uncertain zero may underflow again. Uncharged, its bound could be scaled down until it underflows too.
    const bool scales = isWary_ && (primitive == P::Mul || primitive == P::Div || primitive == P::Ldexp);
    const Expr first = scales ? reachOf(a) : a;
    const Expr second = primitive == P::Ldexp ? first : (scales && primitive == P::Mul ? reachOf(b) : b);
    Expr total = charge(primitive, node, first, partial ? where(equal(node, node), a, 0) : second, 1);
    if (primitive == P::Mul && a == b && of(a)) return apply(P::Accrue, {total, of(a) * (abs(a) * 2 + of(a)), of(a)});
    for (size_t index = 0; index < node->operands.size(); ++index) {
      const Expr& operand = node->operands[index];
      const Expr spread = of(operand) ? spreadOf(node, index) : Expr{};
      if (!spread) continue;
      total = apply(P::Accrue, {total, spread, fallbackOf(node, index)});
    }
    if (primitive == P::Tan && of(a)) return total + doubt(apply(P::Cos, {a}), of(a));
    // Where a function is flat, its slope says nothing about an operand that may be far off.
    const bool flattens = node->operands.size() == 1 && !partial;
    return flattens && of(a) && mayCancel(a) ? total + doubt(abs(a) * 0x1p-10 + 1, of(a)) : total;
  }

  Expr product(const Expr& node) {
    const Expr& first = node->operands[0];
    const Expr& second = node->operands[1];
    const Expr a = finitePart(first);
    const Expr b = finitePart(second);
    const auto terms = static_cast<double>(a->shape.back());
    const double underflows = 4 * std::sqrt(terms);
    Expr total = sumCharge(node, matmul(a * a, b * b), constantLike(terms, a), underflows);
    if (of(first) || of(second)) {
      // One product of squares serves for the sum's own charge and for the first factors' errors.
      const auto squared = [](const Expr& error) { return error ? error * error : Expr{}; };
      const double rate = infoOf(P::Sum).roundoffs * rounding_.relative * std::sqrt(terms);
      Expr squares = matmul(plus(squared(a * rate), squared(of(first))), plus(b * b, squared(of(second))));
      if (of(second)) squares = squares + matmul(a * a, whole(squared(of(second)), b));
      const Expr anyTerm = where(equal(node, 0), squares, node);
      total = charge(P::Sum, node * std::sqrt(terms), anyTerm, anyTerm, underflows) + sqrt(squares);
    }
    return where(equal(total, total), total, infinity);
  }

  Expr total(const Expr& node) {
    const Expr& a = node->operands[0];
    const Axes axes = axesOf(*node.get());
    // Zeros add exactly. They are worth counting only where a label or a mask may select next to nothing.
    const bool selects = a->primitive == P::Select && !isAnchor(a->operands[0]->primitive);
    const Expr terms = selects ? sum(equal(equal(a, 0), 0), axes)
                               : constantLike(static_cast<double>(sizeOf(extentsOn(a->shape, axes))), a);
    const Expr own = sumCharge(node, sum(a * a, axes), terms, 0);
    if (!of(a) || !traits_.at(node.get()).inQuadrature) return plus(own, movedAlong(node));
    return own + sqrt(sum(whole(of(a) * of(a), a), axes));
  }

  Expr comparison(const Expr& node) {
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    if (!of(a) && !of(b)) return {};
    if (a == b) return doubt(constantLike(infinity, a), of(a));
    const Expr open = doubt(a - b, plus(of(a), of(b)));
    // The largest value equals the maximum whatever its error, unless another comes near.
    const Node& other = sourceBehind(*b.get());
    const bool withOwnMaximum = other.primitive == P::Max && other.operands[0] == a && b->shape == other.shape;
    return withOwnMaximum ? where(equal(sum(equal(open, infinity), axesOf(other)), 1), 0, open) : open;
  }

  Expr step(const Expr& node) override {
    if (node->primitive == P::Constant)
      return node->as<Literal>().exact.empty() ? Expr{} : charge(P::Ldexp, node, node, node, 1);
    if (node->operands.empty() || scalesAnInput(node)) return {};
    if (isComparison(node->primitive)) return comparison(node);
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    switch (node->primitive) {
      case P::Sum: return total(node);
      case P::Matmul: return product(node);
      case P::Cumsum: {
        const Expr terms = cast(positionIn(a->shape, axesOf(*node.get())) + 1, a->dtype);
        return plus(sumCharge(node, withOperands(node, {a * a}), terms, 0), movedAlong(node));
      }
      case P::Scatter: {
        const auto scattered = [&](const Expr& values) { return withOperands(node, {values, b}); };
        const Expr terms = scattered(filled(1, a->dtype, a->shape));
        const Expr size = scattered(finitePart(a));
        return plus(charge(P::Scatter, size * sqrt(terms), size, terms + -1, 0), movedAlong(node));
      }
      case P::Select: {
        const Expr& chosen = node->operands[1];
        return plus(of(chosen) || of(b) ? where(a, orZero(of(chosen), node), orZero(of(b), node)) : Expr{},
                    of(a) ? doubt(a, of(a)) : Expr{});
      }
      case P::Round: return of(a) ? doubt(abs(a - node) + -0.5, of(a)) : Expr{};
      case P::Floor: return of(a) ? doubt(a - apply(P::Round, {a}), of(a)) : Expr{};
      case P::Maximum: return of(a) && of(b) ? maximum(of(a), of(b)) : plus(of(a), of(b));
      case P::Gather:
      case P::Max: return movedAlong(node);
      default: break;
    }
    if (infoOf(node->primitive).roundoffs > 0) return smooth(node);
    return node->family() == Family::View ? movedAlong(node) : of(a);
  }

  NodeMap<Traits> traits_;
  Rate rounding_;
  double shrink_;
  bool isWary_;
};

}  // namespace

Exprs errorBounds(const Exprs& roots, DType working, double shrink, Zeros zeros) {
  const Format& format = formatOf(working);
  return BoundBuilder(roots, {format.unitRoundoff(), format.smallestSubnormal()}, shrink, zeros).errorsOf(roots);
}

double shrinkOf(const Expr& root, DType working) {
  constexpr double secondOrder = 2;
  return formatOf(root->dtype).unitRoundoff() / formatOf(working).unitRoundoff() *
         traitsOf({root}).at(root.get()).slack * secondOrder;
}

}  // namespace ulp
