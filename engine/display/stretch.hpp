#pragma once

#include "engine/cpu/summary.hpp"

namespace ulp {

/// The part of an axis that a plot shows. A share is a place within it, from 0 to 1.
struct Stretch {
  double low = -1;
  double high = 1;
  bool logarithmic = false;

  /// From typed ends. Throws if no plot could show it.
  static Stretch parse(std::string_view low, std::string_view high, bool logarithmic);
  static Stretch around(const Summary& values);

  [[nodiscard]] double at(double share) const;
  /// The part between two shares, which may lie outside it. Where no plot could show that, it stays as it is.
  [[nodiscard]] Stretch between(double first, double last) const;
  [[nodiscard]] Stretch withScale(bool isLogarithmic) const;
  /// The significant digits that tell places within it apart.
  [[nodiscard]] int digits() const;
  bool operator==(const Stretch&) const = default;
};

}  // namespace ulp
