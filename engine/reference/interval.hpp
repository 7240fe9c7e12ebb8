#pragma once

#include "engine/graph/node.hpp"
#include "engine/reference/big_float.hpp"

namespace ulp {

/// What is certain about a true value after arithmetic in MPFR: it lies from `low` to `high`.
///
/// If both are equal it is known exactly, and may be an infinity or NaN. Otherwise it is a real number, and an
/// infinite end only says that it may be past MPFR's range.
struct Interval {
  Interval(double value = 0);  // NOLINT(google-explicit-constructor)

  /// A decimal, or "pi".
  static Interval parse(const std::string& text);

  [[nodiscard]] bool isExact() const { return !unknown && (low == high || isnan(low)); }
  explicit operator double() const { return static_cast<double>(guess); }

  BigFloat low;
  BigFloat guess;  ///< what rounding to nearest gave
  BigFloat high;
  bool unknown = false;  ///< it may be anything, even NaN
  /// A hash of how it was computed. Values with one origin are equal, which no width could show.
  uint64_t origin = 0;
};

/// Whether it is other than 0; nothing if that is open.
std::optional<bool> truthOf(const Interval& test);

Interval applyTo(Primitive primitive, const Interval& a, const Interval& b, const Interval& c);

}  // namespace ulp
