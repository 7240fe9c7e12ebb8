#include "engine/diagnose/inspection.hpp"

#include <cmath>

#include "engine/cpu/executor.hpp"
#include "engine/diagnose/explanation.hpp"
#include "engine/diagnose/suspects.hpp"
#include "engine/judge/first_look.hpp"
#include "engine/judge/judge.hpp"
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

  void enter(std::vector<Candidate>& candidates, bool triesRivals) {
    firstCandidate = candidates.size();
    // A listed recipe's steps are known, so there is no need to guess which function it computes.
    const bool isListed = result->program && result->program->recipe->kind != Recipe::Kind::Formula;
    for (size_t index = 0; index < result->outputs.size(); ++index) {
      if (!isJudged(index)) continue;
      candidates.push_back(result->candidateOf(index));
      if (!isListed && triesRivals)
        candidates.back().rivals = [index, setting = result->setting] { return rivalsOf(*setting, index); };
    }
  }

  void conclude(const std::vector<Tally>& tallies) const {
    size_t next = firstCandidate;
    result->tallies.clear();
    for (size_t index = 0; index < result->outputs.size(); ++index)
      result->tallies.push_back(isJudged(index) ? tallies[next++] : Tally());
    for (const auto& [output, shape] : result->misshapen) result->tallies[output].verdict = Verdict::Wrong;
    const auto worst = std::ranges::max_element(result->tallies, {}, [](const Tally& tally) {
      return std::tuple(tally.verdict, tally.verdict == Verdict::Rounding ? tally.maxUlps() : 0,
                        tally.verdict == Verdict::Rounding && !tally.worst.empty());
    });
    result->verdict = result->misconduct ? Verdict::Wrong : worst->verdict;
    result->culpritOutput = worst - result->tallies.begin();
  }
};

void addCostOfQuantizing(const Setting& setting, RunResult& result, const std::stop_token& stop) {
  const Program program = compileInF64(*setting.unquantized, setting.reference.storage());
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    if (!result.outputs[index]) continue;
    const Tensor truth = evaluate({{program.valueOf(index), DType::F64}}, stop)[0];
    result.tallies[index].sinceQuantizing = momentsBetween(result.outputs[index], truth);
  }
}

/// One pass of the reference judges all the runs that share it.
void inspectTogether(Setting& setting, std::vector<Job>& jobs, const InspectOptions& options,
                     const std::stop_token& stop) {
  if (std::ranges::any_of(jobs, [](const Job& job) { return job.result->run.computed() != nullptr; }))
    checkMemoryForFirstLook(setting.reference, options.keepReference);
  for (int round = 0; round <= options.repeat; ++round) {
    std::vector<Candidate> candidates;
    for (Job& job : jobs) {
      job.attempt([&] {
        job.compute(stop);
        job.enter(candidates, options.triesRivals);
      });
    }
    const Stopwatch judging;
    const std::vector<Tally> tallies = judge(setting, candidates, options.keepReference, stop);
    const double judgeMs = judging.ms();

    for (Job& job : jobs) {
      job.attempt([&] {
        const Stopwatch concluding;
        job.conclude(tallies);
        if (setting.unquantized) addCostOfQuantizing(setting, *job.result, stop);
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
    auto setting = std::make_shared<Setting>(Setting{problem, Reference(problem, storage)});
    if (std::ranges::any_of(experiment.inputs, [](const auto& input) { return input.second.scheme.has_value(); })) {
      const Experiment plain = withoutSchemes(experiment);
      setting->unquantized = makeProblem(plain, storage);
      setting->unquantized->ownDefinition = problem.ownDefinition;
      addSeed(*setting->unquantized, plain, storage);
    }
    return setting;
  } catch (const EntryError&) {
    throw;
  } catch (const Error& error) {
    if (!ownFormula) throw;
    throw EntryError("formula", error);
  }
}

}  // namespace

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

}  // namespace ulp
