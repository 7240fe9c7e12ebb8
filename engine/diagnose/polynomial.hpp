#pragma once

#include <optional>

#include "engine/recipe/syntax.hpp"

namespace ulp {

/// A polynomial in one name, with numbers for coefficients.
struct Polynomial {
  std::string variable;
  std::vector<long double> coefficients;  ///< from the constant term up

  /// Nothing if `syntax` is not one, or its degree is under 2.
  static std::optional<Polynomial> read(const Syntax& syntax);

  /// The mean of its roots.
  [[nodiscard]] double centre() const;
  /// "x - 2".
  [[nodiscard]] std::string distanceFrom(double centre) const;
  /// The same function in powers of that distance, such as "(x - 2)^9".
  [[nodiscard]] std::string shiftedTo(double centre) const;
};

}  // namespace ulp
