#include "engine/graph/rounding.hpp"

#include "engine/graph/compose.hpp"
#include "engine/graph/noise.hpp"
#include "engine/tensor/hash.hpp"

namespace ulp {
namespace {

using P = Primitive;

// Past this, an f32 result that is rounded again could differ from one rounding of the exact result.
constexpr int mostBitsThroughF32 = 10;

/// As a power of two.
Expr spacingAt(const Expr& a, const Format& format) {
  return maximum(apply(P::Exponent, {abs(a)}), constantLike(format.minExponent, a)) + -format.mantissaBits;
}

/// `draw` is uniform from 0 to 1, and needed only for stochastic rounding.
Expr onGrid(const Expr& a, const Format& format, const Expr& spacing, Rounding rounding, const Expr& draw) {
  const Expr steps = apply(P::Ldexp, {abs(a), -spacing});
  const Expr below = apply(P::Floor, {steps});
  const Expr rest = steps - below;
  Expr outward = constantLike(0, a);
  if (rounding == Rounding::Nearest) outward = less(below, apply(P::Round, {steps}));
  if (rounding == Rounding::Away) outward = apply(P::LessEqual, {constantLike(0.5, a), rest});
  if (rounding == Rounding::Stochastic) outward = less(cast(draw, a->dtype), rest);
  if (rounding == Rounding::Up || rounding == Rounding::Down) outward = less(rounding == Rounding::Up ? -a : a, 0);
  const Expr moved = apply(P::Ldexp, {below + where(equal(rest, 0), 0, outward), spacing});
  // What is rounded toward zero cannot overflow.
  const Expr stops = where(outward, 0, isFinite(a) * less(constantLike(format.largest, a), moved));
  const Expr result = isDirected(rounding) ? where(stops, format.largest, moved) : moved;
  return where(equal(a, 0), a, where(less(a, 0), -result, result));
}

Expr castWithSpecials(const Expr& a, DType dtype) {
  const Format& format = formatOf(dtype);
  if (format.specials == Specials::Scale)
    return cast(where(less(-a, 0), maximum(a, constantLike(format.smallestNormal(), a)), notANumber), dtype);
  const Expr rounded = cast(a, dtype);
  if (format.specials == Specials::UnsignedZero) return where(equal(rounded, 0), 0, rounded);
  return format.specials == Specials::None ? where(equal(rounded, rounded), rounded, -0.0) : rounded;
}

bool isInfinite(const Expr& a) { return a->primitive == P::Constant && std::isinf(a->as<Literal>().value); }

/// As in `abs(a) < inf`, where the format would turn that constant into another value.
bool comparesWithLackingInfinity(const Expr& node) {
  const bool compares = node->primitive == P::Less || node->primitive == P::LessEqual || node->primitive == P::Equal;
  return compares && std::ranges::any_of(node->operands, isInfinite) && isNarrow(node->operands[0]->dtype) &&
         !std::isinf(formatOf(node->operands[0]->dtype).overflow);
}

/// a + b, nudged off the grid of `dtype` if it lies there only because the smaller term was absorbed.
Expr stickySum(const Expr& a, const Expr& b, DType dtype) {
  const Expr total = a + b;
  const Expr ofB = total - a;
  const Expr lost = (a - (total - ofB)) + (b - ofB);
  const Expr nudge = abs(total) * powerOfTwo(-formatOf(dtype).mantissaBits - 4);
  const Expr nudged = where(less(lost, 0), total - nudge, where(less(-lost, 0), total + nudge, total));
  return where(equal(cast(cast(total, dtype), total->dtype), total), nudged, total);
}

class Speller {
 public:
  explicit Speller(Rounding rounding) : rounding_(rounding) {}

  Exprs spelt(const Exprs& roots) { return rewrite(roots, std::bind_front(&Speller::step, this)); }

 private:
  /// A fold's body sees only its slots, so its draws come in as more items.
  struct Body {
    Shape domain;
    Exprs operands;
  };

  [[nodiscard]] bool rounds(const Expr& node) const {
    if (node->primitive != P::Cast) return needsRounding(node->primitive) && needsSpelling(node->dtype, rounding_);
    const DType from = node->operands[0]->dtype;
    const bool narrowsF64 = from == DType::F64 && node->dtype == DType::F32 && rounding_ != Rounding::Nearest;
    return !fitsIn(from, node->dtype) && (narrowsF64 || needsSpelling(node->dtype, rounding_));
  }

  /// Tells one rounding of a graph from another, whatever a backend's tactics put between them.
  [[nodiscard]] uint64_t keyOf(const Expr& node) const {
    if (const auto* literal = std::get_if<Literal>(&node->detail)) return mixed(encode(DType::F64, literal->value));
    if (const auto* tensor = std::get_if<Tensor>(&node->detail))
      return mixed(tensor->size() == 0 ? 0 : encode(DType::F64, tensor->at(0)));
    uint64_t key = rounds(node) ? std::to_underlying(node->primitive) : 0;
    for (const Expr& operand : node->operands) {
      const uint64_t own = keys_.at(operand.get());
      key = rounds(node) ? mixed(key + own + 1) : std::max(key, own);
    }
    return key;
  }

  Expr drawFor(const Expr& node) {
    const uint64_t key = keys_.at(node.get());
    if (!body_) return uniformNoise(node->shape, key);
    body_->operands.push_back(uniformNoise(body_->domain, key));
    return slot(static_cast<int>(body_->operands.size()) - 1, DType::F32);
  }

  Expr foldStep(const Expr& node, Exprs operands) {
    body_ = {domainOf(operands), std::move(operands)};
    Loop loop = node->as<Loop>();
    loop.next = spelt(loop.next);
    return makeNode(P::Fold, node->dtype, node->shape, std::exchange(body_, {})->operands, loop);
  }

  Expr step(const Expr& node, Exprs operands) {
    keys_[node.get()] = keyOf(node);
    if (node->primitive == P::Fold) return foldStep(node, std::move(operands));
    if (comparesWithLackingInfinity(node)) {
      for (Expr& operand : operands)
        operand =
            isInfinite(operand) ? constant(operand->as<Literal>(), DType::F32) : widenedExactly(operand, DType::F32);
    }
    if (!rounds(node)) return withOperands(node, std::move(operands));
    const Format& format = formatOf(node->dtype);
    const bool isCast = node->primitive == P::Cast;
    const DType carrier = (isCast ? operands[0]->dtype != DType::F32 && !isNarrow(operands[0]->dtype)
                                  : format.mantissaBits > mostBitsThroughF32)
                              ? DType::F64
                              : DType::F32;
    for (Expr& operand : operands)
      operand = isCast || isFloat(operand->dtype) ? widenedExactly(operand, carrier) : operand;
    Expr value = isCast ? operands[0] : makeNode(node->primitive, carrier, node->shape, operands, node->detail);
    if (isDirected(rounding_) && (node->primitive == P::Add || node->primitive == P::Sub))
      value = stickySum(operands[0], node->primitive == P::Add ? operands[1] : -operands[1], node->dtype);
    if (rounding_ != Rounding::Nearest) {
      const Expr draw = rounding_ == Rounding::Stochastic ? drawFor(node) : Expr();
      value = onGrid(value, format, spacingAt(value, format), rounding_, draw);
    }
    return castWithSpecials(value, node->dtype);
  }

  /// A constant keeps the rounding that its own dtype gave it.
  static Expr widenedExactly(const Expr& a, DType carrier) {
    return a->primitive == P::Constant ? constant(roundTo(a->dtype, a->as<Literal>().value), carrier)
                                       : cast(a, carrier);
  }

  Rounding rounding_;
  NodeMap<uint64_t> keys_;
  std::optional<Body> body_;
};

}  // namespace

bool needsSpelling(DType dtype, Rounding rounding) {
  const Format& format = formatOf(dtype);
  const bool isUsual = format.specials == Specials::Ieee || format.specials == Specials::NanOnly;
  return isNarrow(dtype) && (rounding != Rounding::Nearest || !isUsual || format.mantissaBits > mostBitsThroughF32);
}

Expr ontoGrid(const Expr& a, const Format& format, Rounding rounding) {
  if (rounding == Rounding::Stochastic) throw Error("stochastic rounding is a setting of a run, and not of one cast");
  return onGrid(a, format, mark(P::Anchor, spacingAt(a, format)), rounding, {});
}

Exprs withRoundings(const Exprs& roots, Rounding rounding) { return Speller(rounding).spelt(roots); }

}  // namespace ulp
