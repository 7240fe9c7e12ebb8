#include "engine/display/anatomy.hpp"

#include <cmath>

namespace ulp {

namespace {

std::string scientific(const Format& format, double value) {
  if (!std::isfinite(value) || value == 0) return "";
  const int exponent = std::max(std::ilogb(value), format.minExponent);
  const double significand = std::ldexp(value, -exponent);
  const std::string digits = fmt::format("{:.4g}", significand);
  return fmt::format(" {} {} × 2^{}", parseNumber(digits) == significand ? "=" : "≈", digits, exponent);
}

}  // namespace

Anatomy anatomyOf(DType dtype, double value) {
  const Format& format = formatOf(dtype);
  const std::string bits = fmt::format("{:0{}b}", encode(dtype, value), format.bits());
  const size_t sign = format.bits() - format.exponentBits - format.mantissaBits;
  const double below = neighbour(dtype, value, -1);
  const double above = neighbour(dtype, value, 1);
  return {std::isnan(value) ? "NaN" : fmt::format("{:.767g}", value),  // no f64 has more digits
          {bits.substr(0, sign), bits.substr(sign, format.exponentBits), bits.substr(sign + format.exponentBits)},
          {neighbour(dtype, below, -1), below, value, above, neighbour(dtype, above, 1)},
          fmt::format("0x{:0{}X}{}", encode(dtype, value), (format.bits() + 3) / 4, scientific(format, value))};
}

double placeAmong(const Anatomy& anatomy, long double point) {
  const double span = anatomy.neighbours.back() - anatomy.neighbours.front();
  return std::isfinite(span) ? static_cast<double>((point - anatomy.neighbours.front()) / span) : notANumber;
}

}  // namespace ulp
