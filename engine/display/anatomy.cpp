#include "engine/display/anatomy.hpp"

#include <cmath>

namespace ulp {

Anatomy anatomyOf(DType dtype, double value) {
  const Format& format = formatOf(dtype);
  const std::string bits = fmt::format("{:0{}b}", encode(dtype, value), format.bits());
  const size_t sign = format.bits() - format.exponentBits - format.mantissaBits;
  const double below = neighbour(dtype, value, -1);
  const double above = neighbour(dtype, value, 1);
  return {std::isnan(value) ? "NaN" : fmt::format("{:.767g}", value),  // no f64 has more digits
          {bits.substr(0, sign), bits.substr(sign, format.exponentBits), bits.substr(sign + format.exponentBits)},
          {neighbour(dtype, below, -1), below, value, above, neighbour(dtype, above, 1)}};
}

double placeAmong(const Anatomy& anatomy, long double point) {
  const double span = anatomy.neighbours.back() - anatomy.neighbours.front();
  return std::isfinite(span) ? static_cast<double>((point - anatomy.neighbours.front()) / span) : notANumber;
}

}  // namespace ulp
