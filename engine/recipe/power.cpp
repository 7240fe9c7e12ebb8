#include "engine/recipe/power.hpp"

#include <cmath>
#include <numbers>

#include "engine/graph/compose.hpp"
#include "engine/recipe/value.hpp"

namespace ulp {
namespace {

using P = Primitive;

constexpr double mostSquarings = 1024;

Expr anchor(const Expr& a) { return mark(P::Anchor, a); }
Expr round(const Expr& a) { return apply(P::Round, {a}); }
Expr log(const Expr& a) { return apply(P::Log, {a}); }

Expr bySquaring(const Expr& a, double times) {
  if (times <= 1) return times == 0 ? filled(1, a->dtype, a->shape) : a;
  const Expr half = bySquaring(a, std::floor(times / 2));
  return std::fmod(times, 2) == 0 ? half * half : half * half * a;
}

/// For a positive finite `a` and a finite `b`. exp(b log(a)) would magnify the rounding of its argument up to 88 times
/// in f32, so the whole octaves of the result are taken out of it exactly.
Expr ordinaryPower(const Expr& a, const Expr& b) {
  constexpr double pastAnyRange = 4096;
  const Expr binade = apply(P::Exponent, {a});
  const Expr k = anchor(binade + less(constantLike(std::numbers::sqrt2, a), apply(P::Ldexp, {a, -binade})));
  const Expr rest = b * log(apply(P::Ldexp, {a, -k}));
  const Expr lead = anchor(where(less(abs(b), 128), round(b * 256) * (1 / 256.0), b));
  const Expr octaves = k * lead;
  const Expr all = maximum(-maximum(-(octaves + rest * std::numbers::log2e), constantLike(-pastAnyRange, a)),
                           constantLike(-pastAnyRange, a));
  const Expr whole = anchor(round(all));
  return apply(P::Ldexp, {exp(((octaves - whole) + k * (b - lead)) * log(constantLike(2, a)) + rest), whole});
}

Expr valueOfPower(const Expr& a, const Expr& b) {
  const Expr size = abs(a);
  const Expr isOrdinary = where(less(constantLike(0, a), size), isFinite(size) * isFinite(b), 0);
  const Expr limit =
      where(equal(b, 0), 1, where(equal(size, 1), where(equal(a, 1), a, where(equal(b, b), 1, b)), exp(b * log(size))));
  const Expr magnitude = where(isOrdinary, ordinaryPower(size, b), limit);
  const Expr isWhole = equal(round(b), b);
  const Expr negative = where(isWhole, where(equal(round(b * 0.5) * 2, b), magnitude, -magnitude),
                              where(isOrdinary, notANumber, magnitude));
  // The reciprocal tells -0 from 0.
  return where(where(equal(a, 0), less(constantLike(1, a) / a, 0), less(a, 0)), negative, magnitude);
}

}  // namespace

Expr power(const Expr& base, const Expr& exponent) {
  const double number = knownBeforeRunning(exponent).value_or(notANumber);
  const double size = std::abs(number);
  if (size == 0.5 || (size == std::trunc(size) && size <= mostSquarings)) {
    // Unlike a root, the power is +inf at -inf, and +0 at -0.
    const Expr positive =
        size == 0.5 ? sqrt(where(equal(base, -infinity), infinity, base) + 0) : bySquaring(base, size);
    return number < 0 ? constantLike(1, base) / positive : positive;
  }
  const Expr b = cast(exponent, base->dtype);
  return withBackward(valueOfPower(base, b), {base, b}, [=](const Expr& result, const Expr& gradient) {
    // An odd negative power of -0 is -inf, while all powers beside it are +inf: there is no slope.
    const Expr slope = result * where(less(result, 0) * equal(base, 0), notANumber, log(base));
    return Exprs{gradient * where(equal(b, 0), 0, b * power(base, b + -1)),
                 gradient * where(equal(base, 0) * less(constantLike(0, b), b + equal(b, 0)), 0, slope)};
  });
}

}  // namespace ulp
