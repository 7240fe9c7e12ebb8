#pragma once

#include <charconv>
#include <numbers>

#include "engine/graph/node.hpp"

namespace ulp {

inline long double valueIn(DType dtype, const Literal& literal) {
  if (dtype != DType::Extended || literal.exact.empty()) return roundTo(dtype, literal.value);
  if (literal.exact == "pi") return std::numbers::pi_v<long double>;
  long double value = literal.value;
  std::from_chars(literal.exact.data(), literal.exact.data() + literal.exact.size(), value);
  return value;
}

}  // namespace ulp
