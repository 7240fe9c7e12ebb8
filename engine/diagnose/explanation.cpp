#include "engine/diagnose/explanation.hpp"

#include <cmath>

#include "engine/cpu/executor.hpp"
#include "engine/diagnose/blame.hpp"
#include "engine/diagnose/diagnosis.hpp"
#include "engine/diagnose/misshapen.hpp"
#include "engine/diagnose/sensitivity.hpp"
#include "engine/graph/build.hpp"
#include "engine/judge/budget.hpp"

namespace ulp {
namespace {

constexpr double notableUlps = 16;
constexpr double puzzlingUlps = 100;             // within a budget, they call for a reason
constexpr int64_t mostTermsExplained = 1 << 26;  // behind one element; past that a reason takes longer than the verdict

/// "y[3, 5]".
std::string placeOf(const RunResult& result, size_t output, int64_t element) {
  const Reference::Output& own = result.setting->reference.outputs()[output];
  return own.name + (own.shape.empty() ? "" : describe(unravel(element, own.shape)));
}

std::string exampleOf(const RunResult& result, size_t output, const Finding& finding) {
  const DType storage = result.storageOf(output);
  const DType shown = sameValue(roundTo(storage, finding.got), finding.got) ? storage : result.outputs[output].dtype();
  const std::string got =
      fmt::format("{} is {}", placeOf(result, output, finding.element), shortestDecimal(shown, finding.got));
  if (sameValue(finding.got, finding.truth) && !std::isfinite(finding.got))
    return got + ", and its true value could not be settled";
  return got + " in place of " + trueDecimal(shown, finding.truth);
}

std::string describeTest(const WholeTest& test, const std::string& name) {
  const std::string whose = test.ofOneSlice ? "one slice of " + name : name;
  switch (test.kind) {
    case WholeTest::Kind::Size:
      return fmt::format("Together, the errors of {} are {:.1f} times as large as a sound kernel's", whose,
                         test.figure);
    case WholeTest::Kind::Lean:
      return fmt::format("The errors of {} lean one way, by {:+.2g} on average", whose, test.figure);
    case WholeTest::Kind::Slope:
      return fmt::format("On the whole, {} is {:.2g}% too {}", whose, 100 * std::abs(test.figure),
                         test.figure > 0 ? "large" : "small");
    case WholeTest::Kind::Rival: break;
  }
  return fmt::format("The errors of {} are small, but they are those of another function", whose);
}

/// "3 of 64 slices hold NaN", or what else the worst elements have in common.
std::string symptom(const RunResult& result, const std::stop_token& stop) {
  const Tally& tally = result.tallies[result.culpritOutput];
  const Tensor& got = result.outputs[result.culpritOutput];
  const Problem& problem = result.setting->problem;
  const std::string& name = result.setting->reference.outputs()[result.culpritOutput].name;
  const Axes axes = problem.resolvedAxes();
  if (std::isnan(tally.culprit.got) && !std::isnan(tally.culprit.truth) && !axes.empty() &&
      got.shape() == problem.first().shape()) {
    const Expr values = input(got, defaultCompute(got.dtype()));
    const Expr holdsNan = cast(reduce(Primitive::Max, equal(equal(values, values), 0), axes), DType::Index);
    const auto count =
        static_cast<int64_t>(evaluate({{sum(holdsNan, allAxes(got.rank())), DType::Index}}, stop)[0].at(0));
    return fmt::format("{} of {}{} hold{} NaN", withThousands(count), counted(sizeOf(holdsNan->shape), "slice"),
                       name == "y" ? "" : " of " + name, count == 1 ? "s" : "");
  }
  const std::array<std::string_view, 4> states{"", "over the budget", "off where the op has no agreed value", "wrong"};
  const std::string example = exampleOf(result, result.culpritOutput, tally.culprit);
  if (tally.failedTest) return fmt::format("{}; {}", describeTest(*tally.failedTest, name), example);
  return fmt::format("{} of {} {} {}; {}", tally.offendersText(), counted(got.size(), "element"),
                     tally.offenders == 1 ? "is" : "are", states[static_cast<size_t>(tally.verdict)], example);
}

std::optional<double> affordableCondition(const RunResult& result, size_t output, int64_t element,
                                          const std::stop_token& stop) {
  if (result.setting->reference.termsOf(output, element) > mostTermsExplained) return std::nullopt;
  try {
    return conditionNumber(result, output, element, stop);
  } catch (const Error&) {  // it is past a limit
    return std::nullopt;
  }
}

/// Why a sound kernel may be so many ULPs off at the largest error.
std::string whyWithinBudget(const RunResult& result, const std::stop_token& stop) {
  const size_t output = result.culpritOutput;
  const Tally& tally = result.tallies[output];
  const Finding& worst = tally.worst.at(0);
  const std::string place = placeOf(result, output, worst.element);
  const DType storage = result.storageOf(output);
  const auto typical = static_cast<double>(std::sqrt(tally.moments.truthSquares / tally.moments.count));
  // A value that is small for other reasons would have an error as small.
  const double typicalUlps = std::abs(worst.got - worst.truth) / ulpAt(storage, typical);
  if (typicalUlps < notableUlps && (worst.truth == 0 || typicalUlps * notableUlps * notableUlps > 1) &&
      std::abs(worst.truth) * notableUlps < typical) {
    return fmt::format(
        "The worst is at {}, where larger terms cancel to {:.3g}; beside a typical element of {:.3g} it is {} ULP.",
        place, worst.truth, typical, formatUlps(typicalUlps));
  }
  const Arithmetic declared = result.candidateOf(output).declared;
  if (!fitsIn(storage, coarsestOf(declared)))
    return fmt::format("The declared arithmetic rounds to {}, which is coarser than {}.", nameOf(coarsestOf(declared)),
                       nameOf(storage));
  const int64_t terms = longestSumIn(result.setting->reference.outputs()[output].value);
  const auto condition = affordableCondition(result, output, worst.element, stop);
  if (!condition)
    return fmt::format("The worst is at {}, where a sound kernel sums {}.", place, counted(terms, "term"));
  if (*condition * notableUlps > worst.ulps) {
    return fmt::format(
        "The worst is at {}, whose condition number is {:.3g}: any rounding on the way may grow so many times.", place,
        *condition);
  }
  return fmt::format("The worst is at {}, where the roundings of a sound kernel{} may add up to {} ULP.", place,
                     terms > 1 ? fmt::format(" that sums {}", counted(terms, "term")) : "",
                     formatUlps(result.budgetAt(output, worst.element, stop)));
}

std::string allIsWell(const RunResult& result, const std::stop_token& stop) {
  std::vector<std::string> largest;
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    if (result.outputs[index] && result.tallies[index].moments.count > 0)
      largest.push_back(fmt::format("{} ULP in {}", result.tallies[index].largest.text(),
                                    result.setting->reference.outputs()[index].name));
  }
  if (largest.empty()) return "Every element is within its budget.";
  return fmt::format("Every element is within its budget; the largest error is {}.{}", joined(largest, ", "),
                     result.maxUlps() > puzzlingUlps ? " " + whyWithinBudget(result, stop) : "");
}

/// Empty, or a sentence with a space after it.
std::string overflowNote(const RunResult& result) {
  const auto tally = std::ranges::find_if(result.tallies, [](const Tally& one) { return one.overflows > 0; });
  if (tally == result.tallies.end()) return "";
  const size_t output = tally - result.tallies.begin();
  const Format& format = formatOf(result.storageOf(output));
  return fmt::format(
      "Finite inputs overflowed {} in {} of {} of {}: the true value is past {}, so {} is the correct rounding. ",
      format.name, withThousands(tally->overflows), counted(result.outputs[output].size(), "element"),
      result.setting->reference.outputs()[output].name, shortestDecimal(result.storageOf(output), format.largest),
      std::isfinite(format.overflow) ? "that value" : (std::isnan(format.overflow) ? "NaN" : "an infinity"));
}

std::string shortcutNote(const Tally& tally) {
  return fmt::format("Errors of this size arise where {}.", joined(tally.shortcuts, ", and "));
}

/// The verdict takes quantised inputs as given, so their cost is told beside it.
std::string quantizingNote(const RunResult& result) {
  const auto tally =
      std::ranges::find_if(result.tallies, [](const Tally& one) { return one.sinceQuantizing.has_value(); });
  if (tally == result.tallies.end()) return "";
  return fmt::format(" With the quantisation, {} is {:.2g}% off ({:.1f} dB).",
                     result.setting->reference.outputs()[tally - result.tallies.begin()].name,
                     100 * tally->sinceQuantizing->relativeRms(), tally->sinceQuantizing->sqnrDb());
}

/// Empty, or a sentence with a space in front.
std::string uncertifiedNote(int64_t count) {
  return count == 0 ? "" : fmt::format(" The reference is uncertified for {}.", counted(count, "element"));
}

}  // namespace

void explain(RunResult& result, const std::stop_token& stop) {
  const size_t output = result.culpritOutput;
  const Finding& culprit = result.tallies[output].culprit;
  const Setting& setting = *result.setting;
  const Tally& tally = result.tallies[output];
  const bool tookShortcut = result.verdict == Verdict::Imprecise;
  if (result.uncertified) {
    result.explanation = "This is the reference, good to 0.01 ULP before it is stored as f64.";
  } else if (result.misconduct) {
    result.explanation = result.misconduct->text;
  } else if (result.verdict == Verdict::Rounding) {
    result.explanation = allIsWell(result, stop);
  } else if (result.misshapen.contains(output)) {
    result.explanation = describeMisshapen(setting, output, result.misshapen.at(output));
  } else if (tally.rival || !result.program) {
    const std::string diagnosis = diagnose(result, stop);
    result.explanation = symptom(result, stop) + (diagnosis.empty() ? "." : ". " + diagnosis);
  } else {
    Cause cause;
    try {
      cause = findCause(setting.problem, *result.program, *result.run.computed(), output, culprit, stop);
    } catch (const Error& error) {  // the verdict stands without it
      cause = {fmt::format("the cause was not traced, as {}", error.what())};
    }
    result.culpritStep = cause.step;
    result.explanation = symptom(result, stop) + (cause.text.empty() ? "" : ": " + cause.text) + ".";
  }
  for (const auto& [other, shape] : result.misshapen) {
    if (other != output) result.explanation += " " + describeMisshapen(setting, other, shape);
  }
  if (tookShortcut) result.explanation += " " + shortcutNote(tally);
  if (result.verdict <= Verdict::Imprecise) result.explanation.insert(0, overflowNote(result));
  result.explanation[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(result.explanation[0])));
  int64_t uncertified = result.uncertified.value_or(0);
  for (const Tally& each : result.tallies) uncertified += each.uncertified;
  result.explanation += uncertifiedNote(uncertified) + quantizingNote(result);
}

}  // namespace ulp
