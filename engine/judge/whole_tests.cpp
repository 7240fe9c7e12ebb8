#include "engine/judge/whole_tests.hpp"

#include <numeric>

namespace ulp {
namespace {

using Kind = WholeTest::Kind;

constexpr size_t fewestTogether = 8;
// Real functions and constants are off the same way throughout, which roundings are not.
constexpr double biasSpreads = 1.5;
// A real grid is up to 1.4 times as coarse as the mean of stretched ones, and a kernel may have more steps.
constexpr double sizeMultiple = 2;
constexpr double sameDirection = 0.75;  // as a squared cosine
constexpr double usualSpreads = 4;

}  // namespace

WholeTests::WholeTests(const Part& part, const Spread& sound, const Spread& all, double testsInOutput)
    : part_(part),
      centre_(all.centre),
      slack_(all.slack),
      witnesses_(part.size()),

      spreadsAllowed_(spreadsAllowed(testsInOutput)) {
  Numbers phase(part.size());  // where the expected value lies between two stored ones
  for (size_t index = 0; index < part.size(); ++index) {
    const bool counts = part.counts[index] != 0;
    inverseSpread_.push_back(counts ? 1 / std::sqrt(storedVariance(part, all, index)) : 0);
    bias_.push_back(biasSpreads * std::sqrt(sound.variance[index]) + part.least[index] / 8 + all.slack[index] +
                    all.lean[index]);
    const double ulps = counts ? (part.truth[index] / part.unit(index) + centre_[index]) / part.ulp[index] : 0;
    phase[index] = std::abs(ulps) < 0x1p52 ? ulps - std::trunc(ulps) : 0;
  }
  std::vector<std::tuple<const double*, double, size_t>> sources;
  for (size_t number = 0; number < all.runs.size(); ++number) {
    const auto& [tensor, weight] = all.runs[number];
    // Each source meets another of the others' runs, or their errors could be alike.
    sources.emplace_back(reinterpret_cast<const double*>(tensor.storage()), weight,
                         (number + number / witnessRuns * 5 + 3) % witnessRuns);
  }
  for (size_t index = 0; index < part.size(); ++index) {
    Runs& totals = witnesses_[index];
    const double ulp = std::copysign(part.ulp[index], part.truth[index]);
    for (int run = 0; run < witnessRuns; ++run) {
      const double place = std::abs(phase[index]) + (run + 0.5) / witnessRuns;
      totals[run] = ulp * (static_cast<double>(static_cast<int>(place)) + 0.5 - place);
    }
    for (const auto& [errors, weight, run] : sources) totals[run] += errors[index] * weight;
  }
}

template <class Term>
std::vector<WholeTests::Runs> WholeTests::witnessTotals(bool bySlice, Term term) const {
  std::vector<Runs> totals(bySlice ? part_.slices : 1);
  for (size_t index = 0; index < part_.size(); ++index) {
    Runs terms;  // apart from the totals, so that the loops are vectorised
    for (int run = 0; run < witnessRuns; ++run) terms[run] = term(index, witnesses_[index][run]);
    Runs& total = totals[bySlice ? part_.slice[index] : 0];
    for (int run = 0; run < witnessRuns; ++run) total[run] += terms[run];
  }
  return totals;
}

WholeTests::Outcomes WholeTests::sums(const Numbers& weights, bool bySlice) const {
  const size_t groups = bySlice ? part_.slices : 1;
  const auto totalsOf = [&](auto term) {
    Numbers totals(groups);
    for (size_t index = 0; index < part_.size(); ++index) totals[bySlice ? part_.slice[index] : 0] += term(index);
    return totals;
  };
  Numbers squares;
  for (const Runs& totals : witnessTotals(bySlice, [&](size_t index, double error) { return weights[index] * error; }))
    squares.push_back(std::inner_product(totals.begin(), totals.end(), totals.begin(), 0.0) / witnessRuns);
  const Numbers own = totalsOf([&](size_t index) { return weights[index] * (part_.error[index] - centre_[index]); });
  const Numbers bias = totalsOf([&](size_t index) { return std::abs(weights[index]) * bias_[index]; });
  Outcomes outcomes;
  for (size_t group = 0; group < groups; ++group)
    outcomes.emplace_back(own[group], spreadsAllowed_ * std::sqrt(squares[group]) + bias[group]);
  return outcomes;
}

WholeTests::Outcomes WholeTests::sizes(bool bySlice) const {
  const size_t groups = bySlice ? part_.slices : 1;
  const auto normsOf = [&](auto error) {
    Numbers norms(groups);
    for (size_t index = 0; index < part_.size(); ++index) {
      const double scaled = error(index) * inverseSpread_[index];
      norms[bySlice ? part_.slice[index] : 0] += scaled * scaled;
    }
    for (double& norm : norms) norm = std::sqrt(norm);
    return norms;
  };
  Numbers means(groups);
  Numbers squares(groups);
  const auto totals = witnessTotals(bySlice, [&](size_t index, double error) {
    const double scaled = error * inverseSpread_[index];
    return scaled * scaled;
  });
  for (size_t group = 0; group < groups; ++group) {
    for (const double square : totals[group]) {
      means[group] += std::sqrt(square) / witnessRuns;
      squares[group] += square / witnessRuns;
    }
  }
  const Numbers own = normsOf([&](size_t index) { return part_.error[index] - centre_[index]; });
  const Numbers bias = normsOf([&](size_t index) { return bias_[index]; });
  Outcomes outcomes;
  for (size_t group = 0; group < groups; ++group) {
    const double deviation = std::sqrt(std::max(squares[group] - means[group] * means[group], 0.0));
    outcomes.emplace_back(own[group], sizeMultiple * means[group] + spreadsAllowed_ * deviation + bias[group]);
  }
  return outcomes;
}

WholeTest WholeTests::failure(Kind kind, const Numbers& weights, std::optional<int32_t> slice,
                              std::pair<double, double> outcome) const {
  WholeTest test{kind, 0, outcome.second, slice.has_value(), part_.box};
  double scale = 0;  // the sum for a figure of 1
  for (size_t index = 0; index < part_.size(); ++index) {
    const bool inside = part_.counts[index] != 0 && part_.slice[index] == slice.value_or(part_.slice[index]);
    const double weight = inside ? std::copysign(1.0, outcome.first) * weights[index] / part_.unit(index) : 0;
    test.weights.push_back(weight);
    test.centres.push_back(inside ? part_.truth[index] + centre_[index] * part_.unit(index) : 0);
    if (inside) scale += kind == Kind::Size ? 1 : weight * (kind == Kind::Slope ? part_.truth[index] : 1);
  }
  test.figure = std::abs(outcome.first) / (kind == Kind::Size ? std::sqrt(scale) : scale);
  return test;
}

std::optional<WholeTest> WholeTests::firstFailure() const {
  Numbers slope(part_.size());

  for (size_t index = 0; index < part_.size(); ++index) {
    const double sharpness =
        part_.counts[index] != 0 ? part_.truth[index] / part_.unit(index) * inverseSpread_[index] : 0;
    slope[index] = sharpness * inverseSpread_[index];
  }
  for (const bool bySlice : {false, true}) {
    if (part_.size() < fewestTogether * (bySlice ? part_.slices : 1) || (bySlice && part_.slices == 1)) continue;
    for (const Kind kind : {Kind::Slope, Kind::Lean, Kind::Size}) {
      const Numbers& weights = kind == Kind::Slope ? slope : inverseSpread_;
      const Outcomes outcomes = kind == Kind::Size ? sizes(bySlice) : sums(weights, bySlice);
      const auto failed =
          std::ranges::find_if(outcomes, [](const auto& outcome) { return std::abs(outcome.first) > outcome.second; });
      if (failed == outcomes.end()) continue;
      return failure(kind, weights, bySlice ? std::optional<int32_t>(failed - outcomes.begin()) : std::nullopt,
                     *failed);
    }
  }
  return std::nullopt;
}

double WholeTests::dot(const Numbers& a, const Numbers& b) const {
  double sum = 0;
  for (size_t index = 0; index < a.size(); ++index)
    sum += a[index] * inverseSpread_[index] * (b[index] * inverseSpread_[index]);
  return sum;
}

double WholeTests::multipleOf(const Numbers& shift) const {
  return (dot(part_.error, shift) - dot(centre_, shift)) / dot(shift, shift);
}

bool WholeTests::isNearerThanCentre(const Numbers& shift) const {
  double gain = 0;
  for (size_t index = 0; index < part_.size(); ++index)
    gain += std::pow(excessOf(part_.error[index] - centre_[index], index), 2) -
            std::pow(excessOf(part_.error[index] - shift[index], index), 2);
  return gain > 0;
}

bool WholeTests::couldMake(const Spread& source, const Numbers& shift, Likeness needed) const {
  const double size = dot(shift, shift);
  double along = 0;
  double whole = 0;
  Numbers errors(part_.size());
  for (const auto& [tensor, weight] : source.runs) {
    std::ranges::transform(source.centre, std::span(reinterpret_cast<const double*>(tensor.storage()), errors.size()),
                           errors.begin(), std::plus());
    along += std::pow(dot(errors, shift), 2) / size / witnessRuns;
    whole += dot(errors, errors) / witnessRuns;
  }
  if (needed == Likeness::Pattern) return along > sameDirection * whole && usualSpreads * usualSpreads * along > size;
  std::ranges::transform(source.lean, shift, errors.begin(),
                         [](double lean, double way) { return std::copysign(lean, way); });
  return usualSpreads * std::sqrt(along * size) + dot(errors, shift) > size;
}

std::optional<WholeTest> WholeTests::along(const Numbers& shift) const {
  Numbers weights(part_.size());
  double whole = 0;
  for (size_t index = 0; index < part_.size(); ++index) {
    weights[index] = shift[index] * inverseSpread_[index] * inverseSpread_[index];
    whole += weights[index] * shift[index];
  }
  const auto outcome = sums(weights, false)[0];
  if (outcome.first <= outcome.second || std::abs(outcome.first - whole) > whole / 3) return std::nullopt;
  return failure(Kind::Rival, weights, {}, outcome);
}

}  // namespace ulp
