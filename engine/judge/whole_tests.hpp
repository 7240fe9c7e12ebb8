#pragma once

#include "engine/judge/budget.hpp"

namespace ulp {

/// How much a source of error has in common with a shift.
enum class Likeness : uint8_t {
  Reach,    ///< it can go about as far in the shift's direction
  Pattern,  ///< and it goes in hardly any other
};

/// Tests of what single elements cannot show: the size, the lean and the slope of many errors together.
/// Each sum is held to the spread of the same sum over the witnesses' errors, whatever those have in common.
class WholeTests {
 public:
  /// `all` holds every source of error that is granted, and `sound` those within the budget alone.
  WholeTests(const Part& part, const Spread& sound, const Spread& all, double testsInOutput);

  /// On the whole part, and then on each of its slices. Nothing if all pass.
  [[nodiscard]] std::optional<WholeTest> firstFailure() const;

  /// Fails if the errors go along `shift`, about as far as it does, and farther than chance would take them.
  [[nodiscard]] std::optional<WholeTest> along(const Numbers& shift) const;

  /// The multiple of `shift` that comes nearest to the errors.
  [[nodiscard]] double multipleOf(const Numbers& shift) const;

  /// Whether `shift` explains the errors better than the granted shortcuts do by what is certain about them.
  [[nodiscard]] bool isNearerThanCentre(const Numbers& shift) const;

  [[nodiscard]] bool couldMake(const Spread& source, const Numbers& shift, Likeness needed) const;

  /// How far an error is from any that storing, and a tail that was granted, would explain; in its spreads.
  [[nodiscard]] double excessOf(double error, size_t index) const {
    return std::max(std::abs(error) - part_.ulp[index] / 2 - slack_[index], 0.0) * inverseSpread_[index];
  }
  [[nodiscard]] double inSpreads(double error, size_t index) const { return error * inverseSpread_[index]; }

 private:
  [[nodiscard]] double dot(const Numbers& a, const Numbers& b) const;

  using Runs = std::array<double, witnessRuns>;

  /// For each group and witness, the sum of `term(element, error)`.
  template <class Term>
  [[nodiscard]] std::vector<Runs> witnessTotals(bool bySlice, Term term) const;

  /// For each group: the output's own sum, and the most that it may be.
  using Outcomes = std::vector<std::pair<double, double>>;
  [[nodiscard]] Outcomes sums(const Numbers& weights, bool bySlice) const;
  [[nodiscard]] Outcomes sizes(bool bySlice) const;
  [[nodiscard]] WholeTest failure(WholeTest::Kind kind, const Numbers& weights, std::optional<int32_t> slice,
                                  std::pair<double, double> outcome) const;

  const Part& part_;
  Numbers centre_;
  Numbers slack_;
  Numbers inverseSpread_;
  Numbers bias_;                 // that a sound kernel's functions and constants may have
  std::vector<Runs> witnesses_;  // by element: their errors about the centre, once stored

  double spreadsAllowed_;
};

/// The variance of an element's error once it is stored.
inline double storedVariance(const Part& part, const Spread& spread, size_t index) {
  constexpr double spreadsInSlack = 8;
  const double slack = (part.least[index] + spread.slack[index]) / spreadsInSlack;
  return spread.variance[index] + part.ulp[index] * part.ulp[index] / 12 + slack * slack +
         std::numeric_limits<double>::min();
}

}  // namespace ulp
