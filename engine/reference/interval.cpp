#include "engine/reference/interval.hpp"

#include "engine/graph/scalar.hpp"
#include "engine/tensor/hash.hpp"

namespace ulp {
namespace {

using P = Primitive;

/// Returns the sign of the result's error, as MPFR does.
int compute(P primitive, BigFloat& result, const BigFloat& a, const BigFloat& b, mpfr_rnd_t mode) {
  mpfr_ptr out = result.raw();
  switch (primitive) {
    case P::Neg: return mpfr_neg(out, a.raw(), mode);
    case P::Sqrt: return mpfr_sqrt(out, a.raw(), mode);
    case P::Exp: return mpfr_exp(out, a.raw(), mode);
    case P::Expm1: return mpfr_expm1(out, a.raw(), mode);
    case P::Log: return mpfr_log(out, a.raw(), mode);
    case P::Log1p: return mpfr_log1p(out, a.raw(), mode);
    case P::Tanh: return mpfr_tanh(out, a.raw(), mode);
    case P::Sin: return mpfr_sin(out, a.raw(), mode);
    case P::Cos: return mpfr_cos(out, a.raw(), mode);
    case P::Atan: return mpfr_atan(out, a.raw(), mode);
    case P::Sinh: return mpfr_sinh(out, a.raw(), mode);
    case P::Cosh: return mpfr_cosh(out, a.raw(), mode);
    case P::Log2: return mpfr_log2(out, a.raw(), mode);
    case P::Exp2: return mpfr_exp2(out, a.raw(), mode);
    case P::Erf: return mpfr_erf(out, a.raw(), mode);
    case P::Erfc: return mpfr_erfc(out, a.raw(), mode);
    case P::Round: return mpfr_rint_roundeven(out, a.raw(), mode);
    case P::Floor: return mpfr_rint_floor(out, a.raw(), mode);
    case P::Add: return mpfr_add(out, a.raw(), b.raw(), mode);
    case P::Sub: return mpfr_sub(out, a.raw(), b.raw(), mode);
    case P::Mul: return mpfr_mul(out, a.raw(), b.raw(), mode);
    case P::Div: return mpfr_div(out, a.raw(), b.raw(), mode);
    default:
      return isnan(b) ? mpfr_set(out, b.raw(), mode)
                      : mpfr_mul_2si(out, a.raw(), mpfr_get_si(b.raw(), MPFR_RNDN), mode);
  }
}

bool isExactly(const Interval& a, double value) {
  return a.isExact() && mpfr_cmp_d(a.low.raw(), value) == 0 && !isnan(a.low);
}
bool isSpecial(const Interval& a) { return a.isExact() && !isfinite(a.low); }
bool isNan(const Interval& a) { return a.isExact() && isnan(a.low); }
bool isReal(const Interval& a) { return !a.unknown && !isSpecial(a); }
bool reachesZero(const Interval& a) { return mpfr_sgn(a.low.raw()) <= 0 && mpfr_sgn(a.high.raw()) >= 0; }

Interval exactly(const BigFloat& value) {
  Interval result;
  result.low = result.guess = result.high = value;
  return result;
}

/// From a result in `guess`, and the sign of its error.
void enclose(Interval& result, int error) {
  result.low = result.high = result.guess;
  if (error > 0) mpfr_nextbelow(result.low.raw());
  if (error < 0) mpfr_nextabove(result.high.raw());
}

/// For a primitive that is monotonic in each operand, whose extremes therefore lie at the ends.
Interval fromEnds(P primitive, const Interval& a, const Interval& b) {
  const bool binary = infoOf(primitive).arity == 2;
  Interval result;
  enclose(result, compute(primitive, result.guess, a.guess, b.guess, MPFR_RNDN));
  if (a.isExact() && b.isExact()) return result;
  if (isNan(a) || isNan(b)) return notANumber;

  const bool multipliesInfinity = primitive == P::Mul && (isSpecial(a) || isSpecial(b));
  const bool meetsPole = primitive == P::Div && reachesZero(b) && (!b.isExact() || reachesZero(a));
  result.unknown = a.unknown || b.unknown || meetsPole || (multipliesInfinity && (reachesZero(a) || reachesZero(b)));
  result.low = infinity;
  result.high = -infinity;
  int undefined = 0;
  Interval corner;
  for (const BigFloat* first : {&a.low, &a.high}) {
    for (const BigFloat* second : {&b.low, &b.high}) {
      enclose(corner, compute(primitive, corner.guess, *first, *second, MPFR_RNDN));
      undefined += isnan(corner.guess) ? 1 : 0;
      if (corner.low < result.low) result.low = corner.low;
      if (corner.high > result.high) result.high = corner.high;
      if (!binary || b.isExact()) break;
    }
    if (a.isExact()) break;
  }
  // An end past MPFR's range may make a NaN that no real number would, and the other ends then suffice.
  if (!binary && undefined == 2 && !result.unknown) return notANumber;
  result.unknown = result.unknown || (!binary && undefined > 0) || result.low > result.high;
  return result;
}

/// A sine or cosine moves no farther than its argument does.
Interval waveOf(P primitive, const Interval& a) {
  constexpr double mostOctaves = 1 << 16;  // reducing a larger argument would take too long
  const bool isTame = isfinite(a.low) && isfinite(a.high) && (a.guess == 0 || logb(a.guess) < mostOctaves);
  if (isSpecial(a)) return notANumber;
  Interval result;
  result.unknown = a.unknown;
  BigFloat width = 1;
  if (isTame) {
    enclose(result, compute(primitive, result.guess, a.guess, a.guess, MPFR_RNDN));
    if (a.isExact()) return result;
    compute(P::Sub, width, a.high, a.low, MPFR_RNDU);
  }
  compute(P::Sub, result.low, result.low, width, MPFR_RNDD);
  compute(P::Add, result.high, result.high, width, MPFR_RNDU);
  return result;
}

/// Either of two values.
Interval hullOf(const Interval& a, const Interval& b, const BigFloat& guess) {
  Interval result = exactly(guess);
  result.low = a.low < b.low ? a.low : b.low;
  result.high = a.high > b.high ? a.high : b.high;
  result.unknown = !isReal(a) || !isReal(b);
  return result;
}

Interval compared(P primitive, const Interval& a, const Interval& b) {
  const auto holds = [&](const BigFloat& left, const BigFloat& right) {
    return applyScalar<BigFloat>(primitive, left, right, right);
  };
  Interval open = hullOf(0, 1, holds(a.guess, b.guess));
  if (a.unknown || b.unknown) return open;
  // Beside an infinity or NaN, every real number compares like 0.
  if (isSpecial(a) || isSpecial(b)) return exactly(holds(isSpecial(a) ? a.low : 0, isSpecial(b) ? b.low : 0));
  if (a.origin == b.origin) return exactly(holds(0, 0));
  if (primitive == P::Equal && !(a.isExact() && b.isExact())) return a.high < b.low || b.high < a.low ? 0 : open;
  return holds(a.low, b.high) == holds(a.high, b.low) ? exactly(open.guess) : open;
}

/// The operand that the result is, if that is certain. It then keeps its origin, and a later tie can be told.
const Interval* operandThatIsResult(P primitive, const Interval& a, const Interval& b, const Interval& c) {
  const bool known = !a.unknown && !b.unknown;
  switch (primitive) {
    case P::Add: return isExactly(a, 0) && !b.isExact() ? &b : (isExactly(b, 0) && !a.isExact() ? &a : nullptr);
    case P::Sub: return isExactly(b, 0) && !a.isExact() ? &a : nullptr;
    case P::Mul:
      if (isExactly(a, 1) || (isExactly(b, 0) && isReal(a) && !a.isExact())) return &b;
      return isExactly(b, 1) || (isExactly(a, 0) && isReal(b) && !b.isExact()) ? &a : nullptr;
    case P::Div: return isExactly(b, 1) ? &a : nullptr;
    case P::Abs: return known && mpfr_sgn(a.low.raw()) > 0 ? &a : nullptr;
    case P::Maximum:
      if (isNan(a) || a.origin == b.origin || (known && a.low >= b.high)) return &a;
      return isNan(b) || (known && b.low >= a.high) ? &b : nullptr;
    case P::Select: return b.origin == c.origin ? &b : nullptr;
    default: return familyOf(primitive) == Family::Arithmetic || isAnchor(primitive) ? nullptr : &a;
  }
}

Interval computed(P primitive, const Interval& a, const Interval& b, const Interval& c) {
  const auto guess = [&] { return applyScalar<BigFloat>(primitive, a.guess, b.guess, c.guess); };
  // The choice of these cannot change the exact result, so any near value serves.
  if (isAnchor(primitive) || primitive == P::Exponent) return exactly(guess());
  if (isComparison(primitive)) return compared(primitive, a, b);
  if (primitive == P::Select) return hullOf(b, c, guess());
  if (primitive == P::Sub && a.origin == b.origin && isReal(a)) return 0;
  if (primitive == P::Div && a.origin == b.origin && isReal(a) && !reachesZero(a)) return 1;
  if (primitive == P::Tan) return fromEnds(P::Div, waveOf(P::Sin, a), waveOf(P::Cos, a));
  if (isPeriodic(primitive)) return waveOf(primitive, a);
  if (primitive == P::Cosh) return fromEnds(primitive, computed(P::Abs, a, a, a), computed(P::Abs, a, a, a));
  if (primitive != P::Abs && primitive != P::Maximum) return fromEnds(primitive, a, b);
  if (primitive == P::Abs && a.isExact()) return exactly(guess());
  const Interval other = primitive == P::Abs ? fromEnds(P::Neg, a, a) : b;
  Interval result = hullOf(a, other, guess());
  result.low = a.low > other.low ? a.low : other.low;
  if (primitive == P::Abs && reachesZero(a)) result.low = 0;
  return result;
}

}  // namespace

Interval::Interval(double value)
    : low(value), guess(value), high(value), origin(mixed(std::bit_cast<uint64_t>(value) + 1)) {}

Interval Interval::parse(const std::string& text) {
  Interval result;
  mpfr_ptr out = result.guess.raw();
  enclose(result,
          text == "pi" ? mpfr_const_pi(out, MPFR_RNDN) : mpfr_strtofr(out, text.c_str(), nullptr, 10, MPFR_RNDN));
  result.origin = std::hash<std::string>()(text);
  return result;
}

std::optional<bool> truthOf(const Interval& test) {
  if (test.isExact()) return !isExactly(test, 0);
  return test.unknown || reachesZero(test) ? std::nullopt : std::optional(true);
}

Interval applyTo(Primitive primitive, const Interval& a, const Interval& b, const Interval& c) {
  if (const Interval* same = operandThatIsResult(primitive, a, b, c)) return *same;
  Interval result = computed(primitive, a, b, c);
  const auto nearest = static_cast<double>(result.guess);
  if (isNan(result) || isExactly(result, nearest)) return nearest;
  result.origin = mixed(mixed(mixed(static_cast<uint64_t>(primitive) + a.origin) + b.origin) +
                        (primitive == P::Select ? c.origin : 0));
  return result;
}

}  // namespace ulp
