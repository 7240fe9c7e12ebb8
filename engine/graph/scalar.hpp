#pragma once

#include <cmath>

#include "engine/graph/node.hpp"

namespace ulp {

/// What each arithmetic primitive means, for any number type with the <cmath> functions.
template <class T>
T applyScalar(Primitive primitive, const T& a, const T& b, const T& c, const Rate& rate = {}) {
  using std::abs, std::atan, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2, std::expm1, std::fma,
      std::floor, std::isfinite, std::isinf, std::isnan, std::ldexp, std::log, std::log1p, std::log2, std::logb,
      std::rint, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;
  const auto ordinary = [](const T& value) { return isfinite(value) && value != 0; };
  switch (primitive) {
    case Primitive::Neg: return -a;
    case Primitive::Abs: return abs(a);
    case Primitive::Sqrt: return sqrt(a);
    case Primitive::Exp: return exp(a);
    case Primitive::Expm1: return expm1(a);
    case Primitive::Log: return log(a);
    case Primitive::Log1p: return log1p(a);
    case Primitive::Tanh: return tanh(a);
    case Primitive::Sin: return sin(a);
    case Primitive::Cos: return cos(a);
    case Primitive::Tan: return tan(a);
    case Primitive::Atan: return atan(a);
    case Primitive::Sinh: return sinh(a);
    case Primitive::Cosh: return cosh(a);
    case Primitive::Log2: return log2(a);
    case Primitive::Exp2: return exp2(a);
    case Primitive::Erf: return erf(a);
    case Primitive::Erfc: return erfc(a);
    case Primitive::Exponent: return ordinary(a) ? logb(a) : T(0);
    case Primitive::Round: return rint(a);
    case Primitive::Floor: return floor(a);
    case Primitive::Add: return a + b;
    case Primitive::Sub: return a - b;
    case Primitive::Mul: return a * b;
    case Primitive::Div: return a / b;
    case Primitive::Maximum: return isnan(a) || a > b ? a : b;
    case Primitive::Ldexp:
      return isnan(b) ? b : ldexp(a, static_cast<int>(std::lrint(std::clamp(static_cast<double>(b), -1e9, 1e9))));
    case Primitive::Less: return T(a < b ? 1 : 0);
    case Primitive::LessEqual: return T(a <= b ? 1 : 0);
    case Primitive::Equal: return T(a == b ? 1 : 0);
    case Primitive::Select: return a != 0 ? b : c;
    case Primitive::Fma: return fma(a, b, c);
    // The rounding error of a result `a` made from `b` and `c`. Every primitive is exact on zeros and non-finite
    // operands; from any others, an infinite result has overflowed and its error is infinite too.
    case Primitive::Charge:
      return ordinary(b) && ordinary(c) ? abs(a) * T(rate.relative) + T(rate.absolute) : T(0);
      // The error `a`, plus what an operand's error `c` has grown to: `b`. Where the result is infinite or NaN
      // whatever that error is, `b` is not finite and `c` stands in for it; so only an unbounded error is unbounded.
    case Primitive::Accrue: return a + (isfinite(b) ? abs(b) : c);
    default: return a;
  }
}

}  // namespace ulp
