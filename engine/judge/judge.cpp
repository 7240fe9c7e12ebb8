#include "engine/judge/judge.hpp"

#include <cstring>

#include "engine/cpu/threads.hpp"
#include "engine/judge/closer_look.hpp"
#include "engine/judge/first_look.hpp"

namespace ulp {
namespace {

constexpr size_t partsAtOnce = 8;
constexpr size_t partsCountedOnceWrong = 4;
constexpr long double fewestThatLean = 16;
constexpr long double misroundingRoundoffs = 32;
constexpr long double leanRoundoffs = 3;     // more than good functions and constants are off by
constexpr long double leanShare = 1.0 / 32;  // of the least budget, which is the more where terms cancel

/// Whether errors that are each within the least budget still call for tests of many together.
bool leans(const Setting& setting, const Candidate& candidate, const Tally& tally) {
  const Moments& sums = tally.moments;
  if (sums.count < fewestThatLean) return false;
  if (const DType working = setting.reference.working(); !fitsIn(working, candidate.storage)) {
    // In a narrower dtype such errors show only in how many elements are rounded the wrong way.
    const long double rate =
        misroundingRoundoffs * formatOf(working).unitRoundoff() / formatOf(candidate.storage).unitRoundoff();
    return candidate.rivals && setting.problem.op->axes != AxisUse::None &&
           sums.count - tally.histogram[0] > 4 + rate * sums.count;
  }
  const long double roundoff = formatOf(candidate.storage).unitRoundoff();
  const long double size = std::sqrt(sums.truthSquares);
  const long double noise = std::sqrt(sums.errorSquares);
  // The errors' parts along the true values, and along a constant.
  const long double leaning =
      std::max(size > 0 ? std::abs(sums.products) / size : 0, std::abs(sums.errors) / std::sqrt(sums.count));
  const LeastBudget least = leastBudgetOf(setting, candidate);
  const long double budget = least.at(size, std::sqrt(sums.boundSquares));
  const long double usual =
      roundoff * size + budget / 3 + std::sqrt(sums.count) * formatOf(candidate.storage).smallestSubnormal();
  const long double bias = std::max(leanRoundoffs * roundoff * size, leanShare * budget);
  return leaning > bias + 4 * noise / std::sqrt(sums.count) || noise > usual;
}

bool holds(const Tensor& grades, const Box& box, uint8_t grade) {
  const Layout places = grades.layout().sliced(box);
  const int64_t width = aligned(places.shape, 1).back();
  for (int64_t first = 0; first < sizeOf(places.shape); first += width) {
    const std::byte* line = grades.storage() + places.offsetOf(first);
    if (std::memchr(line, grade, width) != nullptr) return true;
  }
  return false;
}

/// Gives one output its verdict.
class Examination {
 public:
  Examination(const Setting& setting, const Candidate& candidate, Tally& tally, std::stop_token stop)
      : budget_(setting, candidate), shortcuts_(shortcutsFor(budget_)), tally_(tally), stop_(std::move(stop)) {}

  void run() {
    const Shape& whole = budget_.output().value->shape;
    const Shape piece = partShapeOf(budget_.output().value);
    const Box first = partAround(tally_.grades ? tally_.culprit.element : tally_.worst.at(0).element, whole, piece);
    std::vector<Box> others = tally_.grades ? partsOf(wholeBox(whole), piece) : std::vector<Box>();

    tally_.culprit = {};
    examine(std::span(&first, 1), true);
    // What the first look could tell was no worse than imprecise matters only until the output is known to be so.
    const auto isSettled = [&](const Box& box) {
      return box == first || !(holds(tally_.grades, box, Tally::unexamined) ||
                               (tally_.verdict == Verdict::Rounding &&
                                holds(tally_.grades, box, static_cast<uint8_t>(Verdict::Imprecise))));
    };
    std::erase_if(others, isSettled);
    for (std::span<const Box> left = others; !left.empty();) {
      if (tally_.verdict == Verdict::Wrong && left.size() > partsCountedOnceWrong) break;
      const size_t count = std::min(left.size(), partsAtOnce);
      examine(left.first(count), false);
      left = left.subspan(count);
    }
    if (tally_.verdict == Verdict::Rounding) tally_.culprit = {};
    if (tally_.grades) {
      const std::span grades(tally_.grades.storage(), tally_.grades.size());
      tally_.offenders =
          tally_.verdict == Verdict::Rounding ? 0 : std::ranges::count(grades, static_cast<std::byte>(tally_.verdict));
      if (std::memchr(grades.data(), Tally::unexamined, grades.size()) != nullptr) tally_.count = Tally::Count::AtLeast;
      if (tally_.verdict == Verdict::Imprecise && first != wholeBox(whole)) tally_.count = Tally::Count::AtMost;
    }
    tally_.shortcuts = descriptions();
  }

 private:
  void examine(std::span<const Box> boxes, bool isFirst) {
    std::vector<CloserLook> looks(boxes.size());
    parallelFor(std::ssize(boxes), 1, [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) {
        const Part part(budget_.setting(), budget_.candidate(), tally_.refinements, boxes[number], stop_);
        looks[number] = takeCloserLook(budget_, shortcuts_, part, grants_, isFirst, stop_);
        for (size_t index = 0; tally_.grades && index < part.size(); ++index)
          tally_.grades.storage()[part.elementAt(index)] = std::byte{looks[number].grades[index]};
      }
    });
    for (CloserLook& look : looks) {
      for (const Grant& grant : look.verdict < Verdict::Wrong ? look.grants : std::vector<Grant>()) {
        if (!std::ranges::contains(grants_, grant)) grants_.push_back(grant);
      }
      if (std::pair(look.verdict, look.severity) <= std::pair(tally_.verdict, severity_)) continue;
      tally_.verdict = look.verdict;
      tally_.culprit = look.culprit;
      tally_.failedTest = std::move(look.failedTest);
      tally_.rival = look.rival;
      severity_ = look.severity;
    }
  }

  [[nodiscard]] std::vector<std::string> descriptions() const {
    std::vector<std::string> all;
    for (const Grant& grant : grants_) {
      const Shortcut& shortcut = shortcuts_[grant.shortcut];
      const bool isLesser = grant.form == Grant::Form::Lesser;
      if (isLesser && std::ranges::contains(grants_, Grant{grant.shortcut})) continue;
      const std::string& description = isLesser ? shortcut.lesserForm : shortcut.description;
      if (!std::ranges::contains(all, description)) all.push_back(description);
    }
    return all;
  }

  Budget budget_;
  std::vector<Shortcut> shortcuts_;
  Tally& tally_;
  std::stop_token stop_;
  std::vector<Grant> grants_;
  double severity_ = -1;
};

}  // namespace

std::vector<Tally> judge(Setting& setting, const std::vector<Candidate>& candidates, bool keep,
                         const std::stop_token& stop) {
  std::vector<Tally> tallies = takeFirstLook(setting, candidates, keep, stop);
  parallelFor(std::ssize(candidates), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      Tally& tally = tallies[index];
      if (tally.grades || leans(setting, candidates[index], tally))
        Examination(setting, candidates[index], tally, stop).run();
    }
  });
  return tallies;
}

Tensor budgetOn(const Setting& setting, const Candidate& candidate, const Tally& tally, const Box& box,
                const std::stop_token& stop) {
  return Budget(setting, candidate).ulpsOn(box, tally.refinements, stop);
}

Tensor leastBudgetOn(const Setting& setting, const Candidate& candidate, const Truth& truth) {
  const LeastBudget least = leastBudgetOf(setting, candidate);
  Numbers ulps = numbersOf(truth.value);
  std::ranges::transform(ulps, numbersOf(truth.bound), ulps.begin(), [&](double value, double bound) {
    return 0.5 + least.at(value, bound) / ulpAt(candidate.storage, value);
  });
  return {DType::F64, truth.value.shape(), ulps};
}

Terms termsOn(const Setting& setting, const Candidate& candidate, const Tally& tally, const Box& box, Verdict accepted,
              const std::stop_token& stop) {
  const Budget budget(setting, candidate);
  const Part part(setting, candidate, tally.refinements, box, stop);
  const std::vector<Shortcut> shortcuts =
      accepted == Verdict::Rounding ? std::vector<Shortcut>() : shortcutsFor(budget);
  Numbers allowed = allowanceOn(budget, shortcuts, part, tally.shortcuts, stop);
  for (size_t index = 0; index < part.size(); ++index) {
    allowed[index] *= part.unit(index);
    // The grades are the last word: they were given beside a sharper true value than f64 holds, and on other boxes.
    const auto grade = tally.grades ? std::to_integer<uint8_t>(tally.grades.storage()[part.elementAt(index)]) : 0;
    const double error = std::abs(part.got[index] - part.truth[index]);
    if (grade <= static_cast<int>(accepted)) {
      allowed[index] = std::isfinite(error) || sameValue(part.got[index], part.truth[index])
                           ? std::fmax(allowed[index], error)
                           : infinity;
    } else if (grade != Tally::unexamined) {
      allowed[index] =
          sameValue(part.got[index], part.truth[index]) ? -1 : std::fmin(allowed[index], std::nextafter(error, 0));
    }
  }
  return {{DType::F64, shapeOf(box), part.truth}, {DType::F64, shapeOf(box), allowed}};
}

}  // namespace ulp
