#include "engine/graph/wide_range.hpp"

#include <numbers>

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

using P = Primitive;

constexpr double farOctave = 1 << 20;  // zero's is its negative, so that any other term sets the scale of a sum
constexpr double headroom = 32;        // in octaves, for adding up the terms of a whole axis

/// fraction 2^octave. Positions and other whole numbers have no octave.
struct Wide {
  Expr fraction;
  Expr octave;
};

Expr shifted(const Expr& a, const Expr& octaves) { return cast(apply(P::Ldexp, {a, octaves}), a->dtype); }
Expr joined(const Wide& a) { return a.octave ? shifted(a.fraction, a.octave) : a.fraction; }
Expr scaledTo(const Wide& a, const Expr& octave) { return shifted(a.fraction, a.octave - octave); }

/// With a fraction from 1 to 2.
Wide normalised(const Expr& value, const Expr& octave = {}) {
  if (!isFloat(value->dtype)) return {value};
  const Expr own = apply(P::Exponent, {cast(value, defaultCompute(value->dtype))});
  return {shifted(value, -own), where(equal(value, 0), -farOctave, octave ? octave + own : own)};
}

Wide chosen(const Expr& test, const Wide& a, const Wide& b) {
  return {where(test, a.fraction, b.fraction), where(test, a.octave, b.octave)};
}

Wide times(const Wide& a, const Wide& b) { return {a.fraction * b.fraction, a.octave + b.octave}; }

Wide summed(const Wide& a, const Axes& axes) {
  const Expr top = reduce(P::Max, a.octave, axes);
  return normalised(sum(scaledTo(a, top), axes), top);
}

Wide multiplied(const Wide& a, const Wide& b, const Shape& shape) {
  const auto withAxisAt = [](const Wide& factor, int fromEnd) {
    Shape longer = factor.fraction->shape;
    longer.insert(longer.end() - fromEnd, 1);
    return Wide{reshape(factor.fraction, longer), reshape(factor.octave, longer)};
  };
  const Wide total = summed(times(withAxisAt(a, 0), withAxisAt(b, 2)), {rankOf(shape) - 1});
  return {reshape(total.fraction, shape), reshape(total.octave, shape)};
}

Wide largest(const Wide& a, const Axes& axes) {
  // The winner has the highest octave among positive values, or else is 0, or has the lowest among negative ones.
  const Expr height = a.octave + farOctave;
  const Expr rank = where(isFinite(a.fraction), where(less(a.fraction, 0), -height, height), -4 * farOctave);
  const Expr octave = abs(reduce(P::Max, rank, axes)) + -farOctave;
  return normalised(reduce(P::Max, scaledTo(a, octave), axes), octave);
}

Wide exponential(const Wide& a) {
  const Expr x = joined(a);
  Wide power = normalised(exp(x * 0.125));
  for (int squaring = 0; squaring < 3; ++squaring) power = times(power, power);
  const Expr isInRange = less(abs(x), -std::log(formatOf(x->dtype).smallestNormal()));
  return chosen(isInRange, normalised(exp(x)), normalised(power.fraction, power.octave));
}

/// A scatter or a running total. Its sums cannot each have a scale, so those that overflow share one.
Wide addedAlong(const Expr& node, const Wide& a, Exprs operands) {
  const Expr plain = withOperands(node, operands);
  const double reach = std::max(-formatOf(node->dtype).minExponent - headroom, 0.0);
  const Expr octave = reduce(P::Max, where(isFinite(a.fraction), a.octave, 0), axesOf(*node.get())) + -reach;
  operands[0] = scaledTo(a, octave);
  return chosen(isFinite(plain), normalised(plain), normalised(withOperands(node, operands), octave));
}

Wide widened(const Expr& node, const std::vector<Wide>& in) {
  Exprs plain;
  for (const Wide& operand : in) plain.push_back(joined(operand));
  if (in.empty() || !isFloat(node->dtype) || !in[0].octave) return normalised(withOperands(node, plain));
  const Wide& a = in.front();
  const Wide& b = in.back();
  const auto moved = [&](const Expr& part) {
    plain[0] = part;
    return makeNode(node->primitive, part->dtype, node->shape, plain, node->detail);
  };
  if (node->family() == Family::Marker) return a;
  if (node->family() == Family::View || node->primitive == P::Copy || node->primitive == P::Gather)
    return {moved(a.fraction), moved(a.octave)};
  const auto onOneScale = [&](P primitive) {
    const Expr top = maximum(a.octave, b.octave);
    return Wide{apply(primitive, {scaledTo(a, top), scaledTo(b, top)}), top};
  };
  switch (node->primitive) {
    case P::Neg:
    case P::Abs: return {moved(a.fraction), a.octave};
    case P::Add:
    case P::Sub: return normalised(onOneScale(node->primitive).fraction, maximum(a.octave, b.octave));
    case P::Less:
    case P::LessEqual:
    case P::Equal: return normalised(onOneScale(node->primitive).fraction);
    case P::Maximum:
      return chosen(maximum(onOneScale(P::Less).fraction, equal(equal(b.fraction, b.fraction), 0)), b, a);
    case P::Select: return chosen(a.fraction, in[1], b);
    case P::Mul: return normalised(a.fraction * b.fraction, a.octave + b.octave);
    case P::Div: return normalised(a.fraction / b.fraction, a.octave - b.octave);
    case P::Ldexp: return normalised(a.fraction, a.octave + cast(plain[1], a.octave->dtype));
    case P::Exponent: return normalised(cast(where(isFinite(a.fraction) * a.fraction, a.octave, 0), node->dtype));
    case P::Sqrt: {
      const Expr half = apply(P::Floor, {a.octave * 0.5});
      return normalised(sqrt(scaledTo(a, half * 2)), half);
    }
    case P::Exp: return exponential(a);
    case P::Log: {
      const Expr beyond = where(less(abs(a.octave), -formatOf(node->dtype).minExponent), 0, a.octave);
      return normalised(moved(scaledTo(a, beyond)) + cast(beyond * std::numbers::ln2, node->dtype));
    }
    case P::Sum: return summed(a, axesOf(*node.get()));
    case P::Max: return largest(a, axesOf(*node.get()));
    case P::Matmul: return multiplied(a, b, node->shape);
    case P::Cumsum:
    case P::Scatter: return addedAlong(node, a, plain);
    default: return normalised(withOperands(node, plain));
  }
}

}  // namespace

Exprs inWideRange(const Exprs& roots) {
  NodeMap<Wide> wides;
  for (const Expr& node : topologicalOrder(roots)) {
    std::vector<Wide> operands;
    for (const Expr& operand : node->operands) operands.push_back(wides.at(operand.get()));
    wides[node.get()] = widened(node, operands);
  }
  Exprs results;
  for (const Expr& root : roots) results.push_back(joined(wides.at(root.get())));
  return results;
}

}  // namespace ulp
