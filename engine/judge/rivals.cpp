#include "engine/judge/rivals.hpp"

#include <set>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/graph/cone.hpp"

namespace ulp {
namespace {

constexpr double oddsNeeded = 1000;
constexpr double timesCloser = 8;
// Where the errors are near the noise, more evidence makes up for less closeness.
constexpr double longOdds = 1e6;
constexpr double timesCloserAtLongOdds = 4;
// A shortcut may err the same way as a fault, but not by the very same amounts.
constexpr double timesCloserThanAlibi = 100;
constexpr double fittedHandicap = 2;  // a fault of a known size is the better explanation
// The noise that is left when a kernel and a rival are the same function.
constexpr double leftRoundoffs = 2;
constexpr double leastFittedRoundoffs = 12;

struct Comparison {
  double closeness = 0;  ///< how many times nearer to the rival the output is than to the truth
  std::optional<WholeTest> test;
  double multiple = 1;
  Numbers shift;
  std::optional<Likeness> alibiNeeds;  ///< nothing if no alibi would do
};

class Comparer {
 public:
  Comparer(const Budget& budget, const Part& part, const WholeTests& tests)
      : budget_(budget), part_(part), tests_(tests) {}

  [[nodiscard]] Comparison with(const Rival& rival, const std::stop_token& stop) const {
    const Expr& own = budget_.output().value;
    try {
      const Expr value = rival.compile();
      if (value->shape != own->shape) return {};
      return with(numbersOf(evaluate({{retype({partOf(value, part_.box)}, own->dtype)[0], DType::F64}}, stop)[0]),
                  rival.isFitted);
    } catch (const Error&) {  // it does not fit this problem
      return {};
    }
  }

 private:
  /// Of one slice, or of one element if the op has no slices.
  struct Distances {
    double toTruth = 0;  ///< sums of squares
    double toRival = 0;
    double telling = 0;  ///< elements that only the rival explains
  };

  [[nodiscard]] Comparison with(Numbers values, bool isFitted) const {
    Numbers shift(part_.size());
    // Any kernel may flush what lies under this, so it tells no function from another.
    const DType compute = *budget_.candidate().declared.compute;
    const double flushed = isNarrow(compute) ? 0 : formatOf(compute).smallestNormal();
    for (size_t index = 0; index < part_.size(); ++index) {
      if (std::max(std::abs(values[index]), std::abs(part_.truth[index])) < flushed) values[index] = part_.truth[index];
      if (part_.counts[index] != 0) shift[index] = (values[index] - part_.truth[index]) / part_.unit(index);
      if (!(std::abs(shift[index]) < 1e100)) return {};
    }
    const double multiple = isFitted ? tests_.multipleOf(shift) : 1;
    for (size_t index = 0; isFitted && index < part_.size(); ++index)
      values[index] = part_.truth[index] + (shift[index] *= multiple) * part_.unit(index);
    if (isFitted && isLastBits(values)) return {};
    const auto [closeness, logOdds] = evidenceFor(shift, isFitted);
    if (!(closeness > 1) || !tests_.isNearerThanCentre(shift)) return {};
    const bool reproduces = logOdds >= std::log(oddsNeeded) &&
                            closeness >= (logOdds >= std::log(longOdds) ? timesCloserAtLongOdds : timesCloser);
    const auto test = reproduces ? nearerTo(values) : tests_.along(shift);
    if (!test) return {};
    Comparison comparison{closeness, test, multiple, shift, reproduces ? Likeness::Pattern : Likeness::Reach};
    if (reproduces && !isFitted && closeness >= timesCloserThanAlibi) comparison.alibiNeeds.reset();
    return comparison;
  }

  /// Any constant is off by so little, once it is rounded and used.
  [[nodiscard]] bool isLastBits(const Numbers& values) const {
    const double share = leastFittedRoundoffs * formatOf(*budget_.candidate().declared.compute).unitRoundoff();
    return std::ranges::equal(values, part_.truth, [=](double value, double truth) {
      return !(std::abs(value - truth) > share * std::abs(truth));
    });
  }

  /// How many times nearer the output is to the shifted truth, and the logarithm of the odds against that being chance.
  [[nodiscard]] std::pair<double, double> evidenceFor(const Numbers& shift, bool isFitted) const {
    const bool bySlice = longestSumIn(budget_.witness()) > 1;
    const double noise = leftRoundoffs * formatOf(*budget_.candidate().declared.compute).unitRoundoff();
    std::vector<Distances> groups(bySlice ? part_.slices : part_.size());
    for (size_t index = 0; index < part_.size(); ++index) {
      if (part_.counts[index] == 0) continue;
      // A value that is lost in the noise may come out as exactly 0, whatever function the kernel computes.
      if (part_.got[index] == 0 && tests_.inSpreads(std::abs(part_.error[index]), index) < 1) continue;
      const double toTruth = tests_.excessOf(part_.error[index], index);
      const double toRival = tests_.excessOf(part_.error[index] - shift[index], index);
      const double left = tests_.inSpreads(
          std::min(noise * std::abs(part_.truth[index]) / part_.unit(index), part_.least[index]), index);
      Distances& group = groups[bySlice ? part_.slice[index] : index];
      if (toTruth == 0 && toRival == 0) continue;
      group.toTruth += toTruth * toTruth;
      group.toRival += (toRival + left) * (toRival + left);
      group.telling += toTruth > 2 * (toRival + left) ? 1 : 0;
    }
    Distances total;
    double logOdds = 0;
    double strongest = 0;
    std::set<double> seen;
    for (const Distances& group : groups) {
      total = {total.toTruth + group.toTruth, total.toRival + group.toRival};
      // A slice's errors may all come of one rounding, so they are one piece of evidence; and so are equal slices.
      if (group.telling == 0 || !seen.insert(group.toTruth).second) continue;
      const double own = std::log(std::min(std::sqrt(group.toTruth / group.toRival), 1 + 3 * group.telling));
      logOdds += own;
      strongest = std::max(strongest, own);
    }
    // Fitting can always explain one.
    return {std::sqrt(total.toTruth / total.toRival), isFitted ? logOdds - strongest : logOdds};
  }

  /// Whether the output is nearer to the rival's values than to the true ones, once both are stored.
  [[nodiscard]] std::optional<WholeTest> nearerTo(const Numbers& values) const {
    const DType storage = budget_.candidate().storage;
    WholeTest test{WholeTest::Kind::Rival, 0, 0, false, part_.box, Numbers(part_.size()), Numbers(part_.size())};
    double sum = 0;
    for (size_t index = 0; index < part_.size(); ++index) {
      const double centre = roundTo(storage, part_.truth[index]);
      const double gap = tests_.inSpreads((roundTo(storage, values[index]) - centre) / part_.unit(index), index);
      if (part_.counts[index] == 0 || !std::isfinite(gap)) continue;
      test.centres[index] = centre;
      test.weights[index] = tests_.inSpreads(gap, index) / part_.unit(index);
      test.limit += gap * gap / 2;
      sum += test.weights[index] * (part_.got[index] - centre);
    }
    return sum > test.limit ? std::optional(test) : std::nullopt;
  }

  const Budget& budget_;
  const Part& part_;
  const WholeTests& tests_;
};

}  // namespace

std::optional<std::pair<RivalFound, WholeTest>> findRival(const Budget& budget, const Part& part,
                                                          const WholeTests& tests, const Alibi& alibi,
                                                          const std::stop_token& stop) {
  if (!budget.candidate().rivals) return std::nullopt;
  const std::vector<Rival> rivals = budget.candidate().rivals();
  const Comparer comparer(budget, part, tests);
  std::vector<Comparison> comparisons(rivals.size());
  parallelFor(std::ssize(rivals), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) comparisons[index] = comparer.with(rivals[index], stop);
  });
  const auto best = std::ranges::max_element(comparisons, {}, [](const Comparison& one) {
    return one.test ? one.closeness / (one.multiple == 1 ? 1 : fittedHandicap) : 0;
  });
  if (best == comparisons.end() || !best->test || (best->alibiNeeds && alibi(best->shift, *best->alibiNeeds)))
    return std::nullopt;
  return std::pair(RivalFound{rivals[best - comparisons.begin()].number, best->multiple}, *best->test);
}

}  // namespace ulp
