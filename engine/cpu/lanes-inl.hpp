// The arithmetic primitives on Highway's vectors. Highway includes this file once per target.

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
  using Test = hn::Mask<Tag>;
  static constexpr int mantissaBits = hwy::MantissaBits<T>();

  static constexpr bool wide() { return sizeof(T) == 8; }
  static constexpr bool fusesMad() { return HWY_NATIVE_FMA != 0; }
  Real splat(double value) { return hn::Set(Tag(), static_cast<T>(value)); }
  Real choose(Test test, Real a, Real b) { return hn::IfThenElse(test, a, b); }
  Real onlyIf(Test test, Real a) { return hn::IfThenElseZero(test, a); }
  Test both(Test a, Test b) { return hn::And(a, b); }
  Test differ(Real a, Real b) { return hn::Or(a < b, b < a); }
  Test isNan(Real x) { return hn::IsNaN(x); }
  Real mad(Real a, Real b, Real c) { return hn::MulAdd(a, b, c); }
  Real roundEven(Real x) { return hn::Round(x); }
  Real copySign(Real magnitude, Real sign) { return hn::CopySign(magnitude, sign); }
  Real negated(Real x) { return hn::Neg(x); }
  Real squareRoot(Real x) { return hn::Sqrt(x); }
  Real keepBits(Real x, uint64_t bits) {
    return hn::And(x, hn::BitCast(Tag(), hn::Set(WordTag(), static_cast<Word>(bits))));
  }
  Real orBits(Real a, Real b) { return hn::Or(a, b); }
  Real mantissaToExponent(Real x) { return hn::BitCast(Tag(), hn::ShiftLeft<mantissaBits>(hn::BitCast(WordTag(), x))); }
  Real exponentToMantissa(Real x) {
    return hn::BitCast(Tag(), hn::ShiftRight<mantissaBits>(hn::BitCast(WordTag(), x)));
  }

  // On x86, Min and Max give their second operand if either is NaN; elsewhere Highway promises nothing.
  static constexpr bool keepsSecond = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_SSSE3;
  Real atMost(Real x, Real limit) { return keepsSecond ? hn::Min(limit, x) : choose(x > limit, limit, x); }
  Real atLeast(Real x, Real limit) { return keepsSecond ? hn::Max(limit, x) : choose(x < limit, limit, x); }
  Real maximumOf(Real a, Real b) {
    if (HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3) return choose(isNan(a), a, hn::Max(a, b));
    return keepsSecond ? hn::Or(hn::Max(a, b), hn::VecFromMask(Tag(), isNan(a)))
                       : choose(hn::Or(isNan(a), a > b), a, b);
  }

#include "engine/cpu/primitives-inl.hpp"
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ulp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
