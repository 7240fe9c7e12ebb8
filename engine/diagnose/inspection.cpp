#include "engine/diagnose/inspection.hpp"

#include <cmath>

#include "engine/diagnose/explanation.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

double median(std::vector<double> times) {
  if (times.size() > 1) times.erase(times.begin());  // the cold one
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// A run on its way from subject to verdict.
struct Job {
  RunResult* result;
  std::unique_ptr<Subject> subject;
  size_t firstCandidate = 0;
  std::vector<double> computeTimes;
  std::vector<double> inspectTimes;

  template <class Work>
  void attempt(Work work) {
    try {
      if (result->ran()) work();
    } catch (const Error& error) {
      result->failure = error.what();
      result->program.reset();
    }
  }

  void compute(const std::stop_token& stop) {
    result->outputs.clear();  // their memory can then serve again
    static_cast<Answer&>(*result) = subject->run(result->setting->problem, result->setting->reference, stop);
    computeTimes.push_back(result->computeMs);
  }

  [[nodiscard]] bool isJudged(size_t output) const { return result->outputs[output] && !result->uncertified; }

  void enter(std::vector<Candidate>& candidates) {
    const DType compute = result->program ? *result->arithmetic.compute : result->setting->reference.working();
    const DType accumulate = result->program ? result->arithmetic.accumulate.value_or(compute) : compute;
    const DType narrowest = formatOf(accumulate).mantissaBits < formatOf(compute).mantissaBits ? accumulate : compute;
    firstCandidate = candidates.size();
    for (size_t index = 0; index < result->outputs.size(); ++index) {
      if (isJudged(index))
        candidates.push_back({index, result->outputs[index], result->storageOf(index), narrowest, !result->program});
    }
  }

  void conclude(const std::vector<Tally>& tallies) const {
    size_t next = firstCandidate;
    result->tallies.clear();
    for (size_t index = 0; index < result->outputs.size(); ++index)
      result->tallies.push_back(isJudged(index) ? tallies[next++] : Tally());
    const auto worst = std::ranges::max_element(result->tallies, {}, [](const Tally& tally) {
      return std::tuple(tally.verdict, tally.verdict == Verdict::Rounding ? tally.maxUlps() : 0,
                        tally.verdict == Verdict::Rounding && !tally.worst.empty());
    });
    result->verdict = worst->verdict;
    result->culpritOutput = worst - result->tallies.begin();
  }
};

/// One pass of the reference judges all the runs that share it.
void inspectTogether(Setting& setting, std::vector<Job>& jobs, const InspectOptions& options,
                     const std::stop_token& stop) {
  for (int round = 0; round <= options.repeat; ++round) {
    std::vector<Candidate> candidates;
    for (Job& job : jobs) {
      job.attempt([&] {
        job.compute(stop);
        job.enter(candidates);
      });
    }
    const Stopwatch judging;
    Judgement judgement = judge(setting.reference, candidates, options.keepReference, stop);
    const double judgeMs = judging.ms();
    setting.truths = std::move(judgement.truths);
    for (Job& job : jobs) {
      job.attempt([&] {
        const Stopwatch concluding;
        job.conclude(judgement.tallies);
        if (options.explain) explain(*job.result, stop);
        job.inspectTimes.push_back(job.computeTimes.back() + judgeMs + concluding.ms());
        if (round < options.repeat) return;
        job.result->computeMs = median(job.computeTimes);
        job.result->inspectMs = median(job.inspectTimes);
      });
    }
  }
}

std::shared_ptr<Setting> makeSetting(Problem problem, const Experiment& experiment, DType storage,
                                     const std::optional<std::string>& ownFormula) {
  try {
    if (ownFormula)
      problem.ownDefinition = std::make_shared<const Recipe>(recipeOf(*problem.op, {Formula{*ownFormula}}));
    addSeed(problem, experiment, storage);
    return std::make_shared<Setting>(Setting{problem, Reference(problem, storage)});
  } catch (const EntryError&) {
    throw;
  } catch (const Error& error) {
    if (!ownFormula) throw;
    throw EntryError("formula", error);
  }
}

}  // namespace

double RunResult::maxUlps() const {
  double most = 0;
  for (const Tally& tally : tallies) most = std::max(most, tally.maxUlps());
  return most;
}

DType RunResult::storageOf(size_t output) const {
  const DType storage = setting->reference.outputs()[output].storage;
  return ran() && outputs[output] && !fitsIn(storage, outputs[output].dtype()) ? outputs[output].dtype() : storage;
}

std::optional<int64_t> RunResult::focus() const {
  if (!ran()) return std::nullopt;
  const Tally& tally = tallies[culpritOutput];
  if (verdict != Verdict::Rounding) return tally.culprit.element;
  return tally.worst.empty() ? std::nullopt : std::optional(tally.worst[0].element);
}

std::vector<RunResult> inspect(const Experiment& experiment, const InspectOptions& options,
                               const std::stop_token& stop) {
  std::vector<RunResult> results(experiment.runs.size());
  std::map<DType, Problem> problems;
  std::map<std::pair<DType, std::optional<std::string>>, std::pair<std::shared_ptr<Setting>, std::vector<Job>>> groups;
  for (size_t index = 0; index < results.size(); ++index) {
    const Run& run = experiment.runs[index];
    const Arithmetic arithmetic = settle(run.arithmetic, {}, defaultStorage(experiment));
    const DType storage = *arithmetic.storage;
    if (!problems.contains(storage)) problems[storage] = makeProblem(experiment, storage);
    const auto ownFormula = experiment.op->isOpen ? RunSettings::of(run).formula : std::nullopt;
    auto& [setting, jobs] = groups[{storage, ownFormula}];
    if (!setting) setting = makeSetting(problems[storage], experiment, storage, ownFormula);
    results[index] = {{.arithmetic = arithmetic}, run, setting};
    jobs.push_back({&results[index], subjectOf(run)});
  }
  for (auto& [key, group] : groups) inspectTogether(*group.first, group.second, options, stop);
  return results;
}

std::string formatUlps(double ulps) {
  if (ulps < 100) return fmt::format("{:.{}f}", ulps, ulps < 10 ? 2 : 1);
  return ulps < 1e6 ? withThousands(std::llround(ulps)) : fmt::format("{:.2g}", ulps);
}

}  // namespace ulp
