// The arithmetic primitives as pure functions of lanes: the lanewise form of `applyScalar`. Like elementary.glsl, this
// text goes inside a class, which makes `Real` either a SIMD vector or a value of a loop that is being compiled.
// That class defines wide(), fusesMad(), splat, choose, onlyIf, both, differ, mad, atMost, atLeast, roundEven, isNan,
// copySign, negated, squareRoot, maximumOf, keepBits, orBits, mantissaToExponent and exponentToMantissa.

#define WIDE wide()
#define K(literal) splat(literal)
#define INF splat(infinity)
#define NOT_A_NUMBER splat(notANumber)
#define precise const
#define CHANGED Real&
#define OUT_OF_LINE [[gnu::noinline]]

Real abs(Real x) { return keepBits(x, WIDE ? 0x7FFFFFFFFFFFFFFFU : 0x7FFFFFFFU); }
Real binade(Real x) { return keepBits(x, WIDE ? 0x7FF0000000000000U : 0x7F800000U); }
Real upperHalf(Real x) { return keepBits(x, WIDE ? 0xFFFFFFFFF8000000U : 0xFFFFF000U); }

// From 2^52 or 2^23 on, the low bits of a value count by ones.
Real biasedWholes() { return K(WIDE ? 0x1p52 + 1023 : 0x1p23 + 127); }
Real twoTo(Real k) { return mantissaToExponent(k + biasedWholes()); }
Real exponentField(Real x) { return orBits(exponentToMantissa(x), K(WIDE ? 0x1p52 : 0x1p23)) - biasedWholes(); }

#include "shaders/elementary.glsl"
#include "shaders/fma.glsl"
#include "shaders/trigonometric.glsl"

Real roundedTo(Real x, const Format& format) {
  const auto gap = static_cast<double>(uint64_t{1} << ((WIDE ? 52 : 23) - format.mantissaBits));
  return roundedTo(x, K(gap), K(format.smallestNormal()), K(format.largest), K(format.overflow));
}

/// Doubling changes any value but 0, an infinity and NaN.
auto isOrdinary(Real x) { return differ(x + x, x); }

[[gnu::always_inline]] Real apply(Primitive primitive, Real a, Real b, Real c, const Rate& rate) {
  switch (primitive) {
    case Primitive::Neg: return negated(a);
    case Primitive::Abs: return abs(a);
    case Primitive::Sqrt: return squareRoot(a);
    case Primitive::Exp: return expOf(a);
    case Primitive::Expm1: return expm1Of(a);
    case Primitive::Log: return logOf(a);
    case Primitive::Log1p: return log1pOf(a);
    case Primitive::Tanh: return tanhOf(a);
    case Primitive::Sin: return sinOf(a);
    case Primitive::Cos: return cosOf(a);
    case Primitive::Tan: return tanOf(a);
    case Primitive::Atan: return atanOf(a);
    case Primitive::Sinh: return sinhOf(a);
    case Primitive::Cosh: return coshOf(a);
    case Primitive::Log2: return log2Of(a);
    case Primitive::Exp2: return exp2Of(a);
    case Primitive::Erf: return erfOf(a);
    case Primitive::Erfc: return erfcOf(a);
    case Primitive::Exponent: return exponentOf(a);
    case Primitive::Round: return roundEven(a);
    case Primitive::Floor: return floorOf(a);
    case Primitive::Add: return a + b;
    case Primitive::Sub: return a - b;
    case Primitive::Mul: return a * b;
    case Primitive::Div: return a / b;
    case Primitive::Maximum: return maximumOf(a, b);
    case Primitive::Ldexp: return ldexpOf(a, b);
    case Primitive::Less: return onlyIf(a < b, K(1));
    case Primitive::LessEqual: return onlyIf(a <= b, K(1));
    case Primitive::Equal: return onlyIf(a == b, K(1));
    case Primitive::Select: return choose(a == K(0), c, b);
    case Primitive::Fma: return fusesMad() ? mad(a, b, c) : fmaOf(a, b, c);
    case Primitive::Charge:
      return onlyIf(both(isOrdinary(b), isOrdinary(c)), mad(abs(a), K(rate.relative), K(rate.absolute)));
    case Primitive::Accrue: return a + choose(abs(b) < INF, abs(b), c);
    default: return a;
  }
}

#undef WIDE
#undef K
#undef INF
#undef NOT_A_NUMBER
#undef precise
#undef CHANGED
#undef OUT_OF_LINE
