#include "engine/diagnose/explanation.hpp"

#include <cmath>

#include "engine/cpu/chunks.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/diagnose/blame.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

/// "3 of 64 slices hold NaN", or what else the worst elements have in common.
std::string symptom(const RunResult& result, const std::stop_token& stop) {
  const Tally& tally = result.tallies[result.culpritOutput];
  const Tensor& got = result.outputs[result.culpritOutput];
  const Problem& problem = result.setting->problem;
  const std::string& name = result.setting->reference.outputs()[result.culpritOutput].name;
  const Axes axes = problem.resolvedAxes();
  if (std::isnan(tally.culprit.got) && !axes.empty() && got.shape() == problem.first().shape()) {
    const Expr values = input(got, defaultCompute(got.dtype()));
    const Expr holdsNan = cast(reduce(Primitive::Max, equal(equal(values, values), 0), axes), DType::Index);
    const auto count =
        static_cast<int64_t>(evaluate({{sum(holdsNan, allAxes(got.rank())), DType::Index}}, stop)[0].at(0));
    return fmt::format("{} of {}{} hold{} NaN", withThousands(count), counted(sizeOf(holdsNan->shape), "slice"),
                       name == "y" ? "" : " of " + name, count == 1 ? "s" : "");
  }
  const std::array<std::string_view, 4> states{"", "over the budget, by a harmless amount",
                                               "off where the op has no agreed value", "wrong"};
  return fmt::format("{} of {} {} {}; {}{} is {} in place of {}", withThousands(tally.offenders),
                     counted(got.size(), "element"), tally.offenders == 1 ? "is" : "are",
                     states[static_cast<size_t>(tally.verdict)], name,
                     got.rank() == 0 ? "" : describe(unravel(tally.culprit.element, got.shape())),
                     shortestDecimal(got.dtype(), tally.culprit.got), trueDecimal(got.dtype(), tally.culprit.truth));
}

std::string allIsWell(const RunResult& result) {
  std::vector<std::string> largest;
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    if (!result.outputs[index]) continue;
    const Tally& tally = result.tallies[index];
    const bool settled = tally.ceilingUlps <= tally.maxUlps() + Reference::tolerance;
    largest.push_back(fmt::format("{} ULP in {}{}", formatUlps(tally.maxUlps()),
                                  result.setting->reference.outputs()[index].name,
                                  settled ? "" : fmt::format(" (at most {})", formatUlps(tally.ceilingUlps))));
  }
  return fmt::format("Every element is within its budget; the largest error is {}.", joined(largest, " and "));
}

/// Where the op has no agreed value, what counts is who else answers so.
std::string agreeingLibraries(const RunResult& result) {
  if (result.verdict != Verdict::Convention) return "";
  std::vector<std::string> names;
  for (const Recipe& recipe : result.setting->problem.op->recipes) {
    const auto match = std::ranges::find(result.matches, recipe.name, &Match::name);
    if (recipe.kind == Recipe::Kind::Model && match != result.matches.end() && match->exact)
      names.push_back(recipe.name);
  }
  if (names.empty()) return "";
  const Tally& tally = result.tallies[result.culpritOutput];
  return fmt::format("Libraries differ here: the reference gives {}, and your answer is that of {}.",
                     trueDecimal(result.storageOf(result.culpritOutput), tally.culprit.truth), joined(names));
}

std::string likeliestFault(const RunResult& result) {
  if (result.matches.empty()) {
    const bool unrelated =
        result.tallies[result.culpritOutput].offenders > result.outputs[result.culpritOutput].size() * 9 / 10;
    return "No listed recipe or known fault reproduces this." +
           (unrelated ? fmt::format(" Is {} the right op, and are these its inputs?", result.setting->problem.op->name)
                      : "");
  }
  if (std::string libraries = agreeingLibraries(result); !libraries.empty()) return libraries;
  const Match& best = result.matches[0];
  return fmt::format("It {} \"{}\": {}.", best.exact ? "matches" : "resembles", best.name, best.detail);
}

/// NumPy has no bf16, so such outputs often come widened.
std::string narrowerDtypeNote(const Tensor& got, DType storage) {
  Chunk values;
  const int64_t count = std::min(got.size(), chunkLength);
  readChunk(got, 0, count, values.data());
  const auto fits = [&](DType dtype) {
    return std::all_of(values.begin(), values.begin() + count,
                       [=](double value) { return sameValue(roundTo(dtype, value), value); });
  };
  if (isNarrow(storage) || count < 8 || fits(DType::E5M2)) return "";
  for (const DType dtype : {DType::BF16, DType::F16}) {
    if (fits(dtype)) return fmt::format(" Its values fit {}; if that is your dtype, choose it.", nameOf(dtype));
  }
  return "";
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
  if (result.uncertified) {
    result.explanation = "This is the reference, good to 0.01 ULP before it is stored as f64.";
  } else if (result.verdict == Verdict::Rounding) {
    result.explanation = allIsWell(result);
  } else if (!result.program) {
    result.matches = findMatches({setting.problem, setting.reference, *result.arithmetic.storage, output,
                                  result.outputs[output], result.storageOf(output), culprit.element},
                                 stop);
    result.explanation = symptom(result, stop) + ". " + likeliestFault(result) +
                         narrowerDtypeNote(result.outputs[output], result.storageOf(output));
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
  int64_t uncertified = result.uncertified.value_or(0);
  for (const Tally& tally : result.tallies) uncertified += tally.uncertified;
  result.explanation += uncertifiedNote(uncertified);
}

}  // namespace ulp
