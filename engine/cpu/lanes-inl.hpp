// The arithmetic primitives as pure functions of SIMD lanes. Highway includes this file once per target.

#if defined(ULP_LANES_INCLUDED) == defined(HWY_TARGET_TOGGLE)
#ifdef ULP_LANES_INCLUDED
#undef ULP_LANES_INCLUDED
#else
#define ULP_LANES_INCLUDED
#endif

#include <hwy/highway.h>

#include "engine/cpu/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace ulp::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// NOLINTBEGIN(readability-convert-member-functions-to-static): the shared text cannot say static
template <class T>
struct Lanes {
  using Tag = hn::CappedTag<T, blockLength>;
  using Real = hn::Vec<Tag>;
  using Word = hwy::MakeUnsigned<T>;
  using WordTag = hn::RebindToUnsigned<Tag>;
  static constexpr bool isWide = sizeof(T) == 8;
  static constexpr int mantissaBits = hwy::MantissaBits<T>();
  static constexpr T wholeNumbers = Word{1} << mantissaBits;  ///< from here on, the low bits of a value count by ones
  static constexpr T bias = isWide ? 1023 : 127;

  Real splat(double value) { return hn::Set(Tag(), static_cast<T>(value)); }
  Real keepBits(Real x, Word bits) { return hn::And(x, hn::BitCast(Tag(), hn::Set(WordTag(), bits))); }
  Real choose(hn::Mask<Tag> test, Real a, Real b) { return hn::IfThenElse(test, a, b); }
  Real truth(hn::Mask<Tag> test) { return hn::IfThenElseZero(test, splat(1)); }
  Real mad(Real a, Real b, Real c) { return hn::MulAdd(a, b, c); }
  // On x86, Min and Max give their second operand if either is NaN; elsewhere Highway promises nothing.
  static constexpr bool keepsSecond = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_SSSE3;
  Real atMost(Real x, Real limit) { return keepsSecond ? hn::Min(limit, x) : choose(x > limit, limit, x); }
  Real atLeast(Real x, Real limit) { return keepsSecond ? hn::Max(limit, x) : choose(x < limit, limit, x); }
  Real abs(Real x) { return hn::Abs(x); }
  Real roundEven(Real x) { return hn::Round(x); }
  hn::Mask<Tag> isNan(Real x) { return hn::IsNaN(x); }
  Real copySign(Real magnitude, Real sign) { return hn::CopySign(magnitude, sign); }
  Real binade(Real x) { return keepBits(x, hwy::ExponentMask<T>()); }
  Real upperHalf(Real x) { return keepBits(x, ~Word{0} << (mantissaBits / 2 + 1)); }
  Real twoTo(Real k) {
    return hn::BitCast(Tag(), hn::ShiftLeft<mantissaBits>(hn::BitCast(WordTag(), k + splat(wholeNumbers + bias))));
  }
  Real exponentField(Real x) {
    const Real field = hn::BitCast(Tag(), hn::ShiftRight<mantissaBits>(hn::BitCast(WordTag(), x)));
    return hn::Or(field, splat(wholeNumbers)) - splat(wholeNumbers + bias);
  }

#define WIDE isWide
#define K(literal) splat(literal)
#define INF splat(infinity)
#define NOT_A_NUMBER splat(notANumber)
#define precise const
#include "shaders/elementary.glsl"
#undef WIDE
#undef K
#undef INF
#undef NOT_A_NUMBER
#undef precise

  hn::Mask<Tag> isOrdinary(Real x) { return hn::And(abs(x) < splat(infinity), abs(x) > splat(0)); }

  /// The lanewise form of `applyScalar`.
  template <Primitive Operation>
  HWY_INLINE HWY_FLATTEN Real apply(Real a, Real b, Real c, const Rate& rate) {
    switch (Operation) {
      case Primitive::Neg: return hn::Neg(a);
      case Primitive::Abs: return abs(a);
      case Primitive::Sqrt: return hn::Sqrt(a);
      case Primitive::Exp: return expOf(a);
      case Primitive::Expm1: return expm1Of(a);
      case Primitive::Log: return logOf(a);
      case Primitive::Log1p: return log1pOf(a);
      case Primitive::Tanh: return tanhOf(a);
      case Primitive::Erf: return erfOf(a);
      case Primitive::Erfc: return erfcOf(a);
      case Primitive::Exponent: return exponentOf(a);
      case Primitive::Add: return a + b;
      case Primitive::Sub: return a - b;
      case Primitive::Mul: return a * b;
      case Primitive::Div: return a / b;
      case Primitive::Maximum:
        return keepsSecond ? hn::Or(hn::Max(a, b), hn::VecFromMask(Tag(), isNan(a)))
                           : choose(hn::Or(isNan(a), a > b), a, b);
      case Primitive::Ldexp: return ldexpOf(a, b);
      case Primitive::Less: return truth(a < b);
      case Primitive::LessEqual: return truth(a <= b);
      case Primitive::Equal: return truth(a == b);
      case Primitive::Select: return choose(a == splat(0), c, b);
      case Primitive::Charge:
        return hn::IfThenElseZero(hn::AndNot(isNan(a), hn::And(isOrdinary(b), isOrdinary(c))),
                                  mad(abs(a), splat(rate.relative), splat(rate.absolute)));
      case Primitive::Accrue:
        return choose(c == splat(infinity), c, a + hn::IfThenElseZero(abs(b) < splat(infinity), abs(b)));
      default: return a;
    }
  }
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ulp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
