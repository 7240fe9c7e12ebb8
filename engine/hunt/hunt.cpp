#include "engine/hunt/hunt.hpp"

#include <cmath>
#include <ranges>

#include "engine/cpu/threads.hpp"
#include "engine/diagnose/explanation.hpp"
#include "engine/hunt/shrinking.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

using Kind = Misconduct::Kind;

constexpr int64_t batch = 8;          // not the number of threads, on which the order of cases must not depend
constexpr int64_t thoroughEvery = 4;  // a race, or a slightly different function, shows in many cases
constexpr int64_t casesAfterFailure = 150;
constexpr double secondsAfterFailure = 2;
constexpr int64_t casesToRunOne = 32;
constexpr size_t mostFailures = 3;
constexpr int mostShrinkings = 5;
constexpr double shrinkingSeconds = 5;  // past the time for the search
// The judge refuses about one sound output in a thousand, narrowly. So a narrow failure counts only if it comes again.
constexpr double clearTimesBudget = 64;
constexpr int otherSeeds = 4;
constexpr int neededAgain = 3;
constexpr double correctlyRounded = 0.51;  // in ULP

bool names(const Syntax& syntax, const std::string& name) {
  return (syntax.kind == Syntax::Kind::Name && syntax.text == name) ||
         std::ranges::any_of(syntax.children, [&](const Syntax& child) { return names(child, name); });
}

Quarry quarryOf(const Experiment& experiment, const HuntOptions& options) {
  Run run = experiment.runs.at(0);
  const std::unique_ptr<Subject> subject = subjectOf(run);
  if (!subject->followsInputs())
    throw Error("an output made elsewhere cannot be hunted; give a recipe, a shader or a command");
  const Remit remit = subject->remit();
  run.arithmetic.storage = run.arithmetic.storage.value_or(defaultStorage(experiment));
  Quarry quarry{{.op = experiment.op, .parameters = experiment.parameters, .runs = {run}},
                options.optional,
                options.demanded,
                std::min(remit.longest, options.longest),
                remit.takesThreads,
                options.views};
  if (remit.inputs ? remit.inputs->contains(seedName) : options.gradients) quarry.experiment.inputs[seedName] = {};
  for (const std::string& name : std::array{options.optional, options.demanded} | std::views::join) {
    if (!experiment.op->takes(name)) throw Error("{} has no input '{}'", experiment.op->name, excerpt(name));
  }
  const Recipe recipe = recipeOf(*experiment.op, run);
  for (const InputInfo& input : experiment.op->inputs) {
    if (!input.optional || std::ranges::contains(options.optional, input.name)) continue;
    const bool isNamed =
        std::ranges::any_of(recipe.statements, [&](const Statement& step) { return names(step.value, input.name); });
    // A formula need not know what to do without an input that it names.
    if (remit.inputs ? remit.inputs->contains(input.name) : (run.formula() != nullptr && isNamed))
      quarry.demanded.push_back(input.name);
    if (run.computed() != nullptr && run.formula() == nullptr && isNamed) quarry.optional.push_back(input.name);
  }
  return quarry;
}

RunResult notRun(const std::string& cause) {
  RunResult result;
  result.failure = cause;
  return result;
}

/// A run that can be saved, as that of a function cannot. If the function gave nothing, ours stands in its place.
Run recordOf(const RunResult& result) {
  RunSettings settings = RunSettings::of(result.run);
  settings.foreign.reset();
  for (const auto [got, output] : std::views::zip(result.outputs, result.setting->reference.outputs())) {
    if (got) settings.recorded.outputs[output.name] = {.source = got, .hasOwnDtype = true};
  }
  return settings.run();
}

std::string symptomOf(const RunResult& result) {
  constexpr std::array words{"It crashes",
                             "It hangs",
                             "Its output is unusable",
                             "It writes out of bounds",
                             "It changes its input",
                             "It leaves elements unwritten",
                             "Two runs differ"};
  if (result.misconduct) return words.at(static_cast<size_t>(result.misconduct->kind));
  if (!result.misshapen.empty()) return "Its output has the wrong shape";
  const double got = result.tallies[result.culpritOutput].culprit.got;
  if (!std::isfinite(got)) return std::isnan(got) ? "It gives NaN" : "It gives an infinity";
  return fmt::format("It is {}", verdictNames[result.verdict]);
}

bool isAboutValues(const HuntCase& one) {
  return one.offset != 0 || one.scale != 1 || one.twist != HuntCase::Twist::None || one.pattern != Pattern::Normal;
}

/// Whether two failures seem to have one cause.
bool areAlike(const Hunt::Failure& first, const Hunt::Failure& second) {
  const RunResult& a = first.result;
  const RunResult& b = second.result;
  if (a.program) return a.culpritStep.source == b.culpritStep.source && symptomOf(a) == symptomOf(b);
  if (a.misconduct || b.misconduct) return symptomOf(a) == symptomOf(b);
  if (!a.matches.empty() && !b.matches.empty()) return a.matches[0].name == b.matches[0].name;
  return isAboutValues(first.smallest) == isAboutValues(second.smallest);
}

/// The largest error's share of the least that its budget could be.
double nearnessOf(const RunResult& result) {
  double nearness = 0;
  for (const Tally& tally : result.tallies) {
    for (const Finding& finding : tally.worst)
      nearness = std::fmax(nearness, (finding.ulps - 0.5) / (finding.budgetUlps - 0.5));
  }
  return std::isfinite(nearness) ? nearness : 0;
}

class Hunter {
 public:
  Hunter(const Experiment& experiment, const HuntOptions& options, std::stop_token stop)
      : options_(options),
        quarry_(quarryOf(experiment, options)),
        course_(quarry_, options.reach, options.seed),
        stop_(std::move(stop)),
        last_(options.mostCases.value_or(INT64_MAX)),
        lastSecond_(options.seconds) {}

  Hunt run(const std::function<void(const Hunt&)>& watch) {
    for (int64_t drawn = 0; drawn < last_ && (drawn == 0 || clock_.ms() < 1000 * lastSecond_); drawn += batch) {
      std::vector<HuntCase> cases(std::min(batch, last_ - drawn));
      std::ranges::generate(cases, [&] { return course_.next(); });
      std::vector<RunResult> results(cases.size());
      parallelFor(std::ssize(cases), quarry_.takesThreads ? 1 : batch, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index)
          results[index] = tried(cases[index], index % thoroughEvery == 0 ? Look::Twice : Look::Quick);
      });
      for (const auto [one, result] : std::views::zip(cases, results)) note(one, result, drawn);
      if (hunt_.cases == 0 && drawn >= casesToRunOne) break;
      hunt_.seconds = clock_.ms() / 1000;
      if (watch) watch(hunt_);
    }
    if (hunt_.cases == 0) throw Error("{}", refusal_);
    conclude();
    return hunt_;
  }

 private:
  enum class Look : uint8_t { Quick, Whole, Twice, Explained };

  /// A case that the op or the subject refuses comes back as one that did not run.
  [[nodiscard]] RunResult tried(const HuntCase& one, Look look = Look::Whole) const {
    try {
      RunResult result = inspect(quarry_.experimentFor(one),
                                 {.explain = look == Look::Explained, .triesRivals = look != Look::Quick}, stop_)[0];
      if (look == Look::Twice && result.run.foreign() != nullptr && result.ran() && !result.misconduct)
        compareWithAnotherRun(result);
      return result;
    } catch (const Error& error) {
      return notRun(error.what());
    }
  }

  void compareWithAnotherRun(RunResult& result) const {
    const Answer again = subjectOf(result.run)->run(result.setting->problem, result.setting->reference, stop_);
    for (const auto [first, second, output] :
         std::views::zip(result.outputs, again.outputs, result.setting->reference.outputs())) {
      if (!first || (second && std::ranges::equal(first.values(), second.values(), sameValue))) continue;
      result.misconduct = Misconduct{
          Kind::Unsteady, fmt::format("Two runs on the same input give different values of {}.", output.name)};
      result.verdict = Verdict::Wrong;
    }
  }

  [[nodiscard]] bool isLate() const { return clock_.ms() > 1000 * (options_.seconds + shrinkingSeconds); }

  [[nodiscard]] bool isFailure(const RunResult& result) const {
    return result.ran() && result.verdict > options_.required && result.verdict != Verdict::Convention;
  }

  [[nodiscard]] bool isConfirmed(HuntCase one, const RunResult& result) const {
    const Tally& tally = result.tallies[result.culpritOutput];
    if (result.misconduct || !result.misshapen.empty() ||
        (!tally.failedTest && !(tally.culprit.ulps <= clearTimesBudget * tally.culprit.budgetUlps)))
      return true;
    int again = 0;
    for (int round = 0; round < otherSeeds && again < neededAgain && round - again <= otherSeeds - neededAgain;
         ++round) {
      ++one.seed;
      again += isFailure(tried(one)) ? 1 : 0;
    }
    return again >= neededAgain;
  }

  void note(const HuntCase& one, const RunResult& result, int64_t drawn) {
    if (!result.ran()) {
      if (refused_++ == 0) refusal_ = result.failure;
      return;
    }
    const auto isKnown = [&](const Hunt::Failure& failure) { return isAsHard(one, failure.smallest); };
    const bool isNews = isFailure(result) && std::ranges::none_of(hunt_.failures, isKnown);
    const bool failed = isFailure(result) && (!isNews || isConfirmed(one, result));
    ++hunt_.cases;
    Hunt::Count& count = hunt_.map[{
        std::ilogb(one.length), static_cast<int>(std::lround(std::log10(std::max(one.scale, std::abs(one.offset)))))}];
    count = {count.tried + 1, count.failed + (failed ? 1 : 0)};
    if (!isFailure(result)) return cover(one, result);
    if (!failed) ++unconfirmed_;
    if (!failed || !isNews || shrinkings_ == mostShrinkings || hunt_.failures.size() == mostFailures) return;
    if (shrinkings_++ == 0) hunt_.secondsToFailure = clock_.ms() / 1000;

    add(one, result);
    if (result.misconduct && result.misconduct->kind == Kind::Hang) last_ = drawn;  // each costs seconds
    if (options_.goesOn) return;
    last_ = std::min(last_, drawn + casesAfterFailure);
    lastSecond_ = std::min(lastSecond_, clock_.ms() / 1000 + secondsAfterFailure);
  }

  void cover(const HuntCase& one, const RunResult& result) {
    ++verdicts_[result.verdict];
    largestUlps_ = std::max(largestUlps_, result.maxUlps());
    longest_ = std::max(longest_, one.length);
    scales_ = {std::min(scales_.first, one.scale), std::max(scales_.second, one.scale)};
    offsets_ = {std::min(offsets_.first, one.offset), std::max(offsets_.second, one.offset)};
    if (result.verdict == Verdict::Convention || nearnessOf(result) <= nearness_) return;
    nearness_ = nearnessOf(result);
    nearest_ = one;
    course_.steerToward(one);
  }

  void add(const HuntCase& one, const RunResult& found) {
    // What may not happen again, or takes seconds to, is reported as it was found.
    const bool isKept =
        found.misconduct && (found.misconduct->kind == Kind::Hang || found.misconduct->kind == Kind::Unsteady);
    std::optional<std::string> symptom;  // any will do for shrinking, but an edge is that of one
    const Fails fails = [&](const HuntCase& other) {
      if (isLate()) return false;
      const RunResult result = tried(other);
      return isFailure(result) && (!symptom || symptomOf(result) == symptom);
    };
    Hunt::Failure failure{isKept ? one : shrunk(one, fails)};
    failure.result = isKept ? found : tried(failure.smallest, Look::Explained);
    if (!isFailure(failure.result)) failure = {one, {}, found};
    if (std::ranges::any_of(hunt_.failures,
                            [&](const Hunt::Failure& known) { return isAsHard(failure.smallest, known.smallest); }))
      return;
    failure.experiment = quarry_.experimentFor(failure.smallest);
    RunResult& result = failure.result;
    if (const Foreign* code = result.run.foreign();
        code != nullptr && std::holds_alternative<Foreign::Function>(code->code))
      failure.experiment.runs = {recordOf(result)};
    if (result.explanation.empty()) explain(result, stop_);
    if (std::ranges::any_of(hunt_.failures, [&](const Hunt::Failure& known) { return areAlike(failure, known); }))
      return;
    symptom = symptomOf(result);
    std::string edge = isKept ? "" : edgeOf(quarry_, failure.smallest, fails);
    // Cases that there was no time for have passed for sound ones.
    if (isKept || isLate()) edge = "on a shape of " + describe(result.setting->problem.first().shape());
    failure.headline = fmt::format("{} {}", symptomOf(result), edge.empty() ? "even on the smallest input" : edge);
    // The smallest input may be too small to tell one fault from another.
    if (!result.program && !result.misconduct && result.matches.empty() && failure.smallest != one) {
      const RunResult larger = tried(one, Look::Explained);
      result.matches = larger.matches;
      if (!larger.matches.empty())
        result.explanation +=
            fmt::format(" On a larger input it matches \"{}\": {}.", larger.matches[0].name, larger.matches[0].detail);
    }
    hunt_.failures.push_back(std::move(failure));
  }

  [[nodiscard]] std::string describeCoverage() {
    std::string text = fmt::format(
        "Nothing failed in {}, with lengths up to {}, scales from {:g} to {:g} and offsets from {:g} to {:g}.",
        counted(hunt_.cases, "case"), withThousands(longest_), scales_.first, scales_.second, offsets_.first,
        offsets_.second);
    const RunResult near = nearest_ ? tried(*nearest_) : notRun("no case came near");
    if (largestUlps_ < correctlyRounded) {
      text += " Every result was correctly rounded, to within 0.01 ULP.";
    } else if (const auto element = near.focus(); element && near.verdict == Verdict::Rounding) {
      text += fmt::format(" It came nearest on a shape of {}, with an error of {} ULP where {} are allowed.",
                          describe(near.setting->problem.first().shape()),
                          formatUlps(near.tallies[near.culpritOutput].worst[0].ulps),
                          formatUlps(near.budgetAt(near.culpritOutput, *element, stop_)));
    }
    if (verdicts_[Verdict::Imprecise] > 0)
      text += fmt::format(" {} of them went over the budget, as a common shortcut does.",
                          withThousands(verdicts_[Verdict::Imprecise]));
    if (verdicts_[Verdict::Convention] > 0)
      text += fmt::format(" In {}, it differs where the op has no agreed value.",
                          withThousands(verdicts_[Verdict::Convention]));
    if (refused_ > 0)
      text += fmt::format(" {} more could not be run, the first because {}.", withThousands(refused_), refusal_);
    if (unconfirmed_ > 0)
      text += fmt::format(" {} failed narrowly, but not again on other values.", withThousands(unconfirmed_));
    return text;
  }

  void conclude() {
    std::ranges::stable_sort(hunt_.failures, {}, [](const Hunt::Failure& failure) {
      return failure.result.setting->problem.first().size();
    });
    if (hunt_.failures.empty()) {
      hunt_.verdict = verdicts_[Verdict::Imprecise] > 0 ? Verdict::Imprecise : Verdict::Rounding;
      hunt_.explanation = describeCoverage();
    } else {
      hunt_.verdict = hunt_.failures[0].result.verdict;
      hunt_.explanation = hunt_.failures[0].headline + ". " + hunt_.failures[0].result.explanation;
    }
    hunt_.seconds = clock_.ms() / 1000;
  }

  HuntOptions options_;
  Quarry quarry_;
  Course course_;
  std::stop_token stop_;
  int64_t last_;
  double lastSecond_;
  Stopwatch clock_;
  Hunt hunt_;
  std::string refusal_;  // the first
  int64_t refused_ = 0;
  int shrinkings_ = 0;

  int64_t unconfirmed_ = 0;
  std::map<Verdict, int64_t> verdicts_;
  int64_t longest_ = 0;
  std::pair<double, double> scales_{1, 1};
  std::pair<double, double> offsets_{0, 0};
  double largestUlps_ = 0;
  double nearness_ = -1;
  std::optional<HuntCase> nearest_;
};

}  // namespace

Experiment onInputsOf(const Hunt::Failure& failure, Experiment experiment) {
  std::erase_if(experiment.runs, [](const Run& run) { return run.recorded() != nullptr; });
  std::vector<Run> runs = std::move(experiment.runs);
  for (Run& run : runs) run.arithmetic.storage = run.arithmetic.storage.value_or(defaultStorage(experiment));
  experiment = failure.experiment;
  experiment.runs = std::move(runs);
  return experiment;
}

Hunt hunt(const Experiment& experiment, const HuntOptions& options, const std::stop_token& stop,
          const std::function<void(const Hunt&)>& watch) {
  return Hunter(experiment, options, stop).run(watch);
}

}  // namespace ulp
