#pragma once

#include "engine/tensor/dtype.hpp"

namespace ulp {

/// One stored value, taken apart.
struct Anatomy {
  std::string exact;                 ///< every decimal digit
  std::array<std::string, 3> bits;   ///< sign, exponent, mantissa
  std::array<double, 5> neighbours;  ///< the value is in the middle
  std::string reading;               ///< "0x3FC00000 = 1.5 × 2^0"
};

Anatomy anatomyOf(DType dtype, double value);

/// Where `point` lies among the neighbours: 0 at the first, 1 at the last, NaN if that has no meaning.
double placeAmong(const Anatomy& anatomy, long double point);

}  // namespace ulp
