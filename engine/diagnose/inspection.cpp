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

void runReference(RunResult& result, const std::stop_token& stop) {
  const Stopwatch stopwatch;
  const Reference& reference = result.setting->reference;
  int64_t uncertified = 0;
  for (const Truth& truth : judge(reference, {}, true, stop).truths) {
    uncertified += sharpen(reference, result.outputs.size(), truth, stop);
    result.outputs.push_back(truth.value);
    result.tallies.emplace_back();
  }
  result.explanation =
      "This is the reference, good to 0.01 ULP before it is stored as f64." + uncertifiedNote(uncertified);
  result.computeMs = result.inspectMs = stopwatch.ms();
}

/// An outside output in the shape of the op's. Files often lose extents of 1, and tables all axes but the last.
Tensor fitted(const InputSpec& spec, const Reference::Output& output) {
  const Tensor got = realise(
      spec, spec.hasOwnDtype && isFloat(std::get<Tensor>(spec.source).dtype()) ? spec.ownDtype() : output.storage,
      output.shape);
  Shape own = got.shape();
  Shape wanted = output.shape;
  std::erase(own, 1);
  std::erase(wanted, 1);
  const bool flattened =
      own.size() < wanted.size() && (own.size() == 1 || (own.size() == 2 && own.back() == wanted.back()));
  if (own != wanted && !(flattened && sizeOf(own) == sizeOf(wanted)))
    throw Error("the given {} has shape {}, but the op's has {}", output.name, describe(got.shape()),
                describe(output.shape));
  return got.reshaped(output.shape);
}

/// A run on its way from recipe to verdict.
struct Job {
  RunResult* result;
  std::unique_ptr<Executable> executable;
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

  void adoptOutputs() const {
    const auto& outputs = result->setting->reference.outputs();
    result->outputs.resize(outputs.size());
    for (const auto& [name, spec] : result->run.brought) {
      const auto output = std::ranges::find(outputs, name, &Reference::Output::name);
      if (output == outputs.end()) {
        throw Error("there is no output '{}'; there is {}{}", excerpt(name),
                    joined(outputs, ", ", [](const auto& other) { return other.name; }),
                    outputs.size() == 1 ? ", and a gradient needs the input dy" : "");
      }
      result->outputs[output - outputs.begin()] = fitted(spec, *output);
    }
  }

  void build() {
    const Recipe recipe = recipeOf(*result->setting->problem.op, result->run);
    result->arithmetic = settle(result->run.arithmetic, recipe, *result->arithmetic.storage);
    result->program = std::make_shared<const Program>(compile(result->setting->problem, recipe, result->arithmetic));
    const Program& program = *result->program;
    const Shape& needed = result->setting->reference.outputs()[0].shape;
    if (program.outputs[0].shape != needed)
      throw Error("the formula gives y the shape {}, but the op's is {}", describe(program.outputs[0].shape),
                  describe(needed));
    executable = prepare(wantedOf(program), program.arithmetic, result->run);
    if (result->run.backend == Backend::Vulkan) result->device = vulkanDevice(result->run.vulkan).label();
  }

  void compute(const std::stop_token& stop) {
    computeTimes.push_back(0);
    if (!executable) return;
    result->outputs.clear();
    const Executable::Result computed = executable->run(stop);
    computeTimes.back() = computed.computeMs;
    result->transferMs = computed.transferMs;
    for (size_t index = 0; index < computed.outputs.size(); ++index)
      result->outputs.push_back(computed.outputs[index].reshaped(result->program->outputs[index].shape));
  }

  void enter(std::vector<Candidate>& candidates) {
    const DType compute = result->run.isOutside() ? result->setting->reference.working() : *result->arithmetic.compute;
    const DType accumulate = result->run.isOutside() ? compute : result->arithmetic.accumulate.value_or(compute);
    const DType narrowest = formatOf(accumulate).mantissaBits < formatOf(compute).mantissaBits ? accumulate : compute;
    firstCandidate = candidates.size();
    for (size_t index = 0; index < result->outputs.size(); ++index) {
      if (result->outputs[index])
        candidates.push_back(
            {index, result->outputs[index], result->storageOf(index), narrowest, result->run.isOutside()});
    }
  }

  void conclude(const std::vector<Tally>& tallies) const {
    size_t next = firstCandidate;
    result->tallies.clear();
    for (const Tensor& output : result->outputs) result->tallies.push_back(output ? tallies[next++] : Tally());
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
  for (Job& job : jobs) job.attempt([&] { job.result->run.isOutside() ? job.adoptOutputs() : job.build(); });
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
                                     const std::string& ownFormula) {
  try {
    if (!ownFormula.empty())
      problem.ownDefinition = std::make_shared<const Recipe>(recipeOf(*problem.op, {.formula = ownFormula}));
    addSeed(problem, experiment, storage);
    return std::make_shared<Setting>(Setting{problem, Reference(problem, storage)});
  } catch (const EntryError&) {
    throw;
  } catch (const Error& error) {
    if (ownFormula.empty()) throw;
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
  std::map<std::pair<DType, std::string>, std::pair<std::shared_ptr<Setting>, std::vector<Job>>> groups;
  for (size_t index = 0; index < results.size(); ++index) {
    const Run& run = experiment.runs[index];
    const Arithmetic arithmetic = settle(run.arithmetic, {}, defaultStorage(experiment));
    const DType storage = *arithmetic.storage;
    if (!problems.contains(storage)) problems[storage] = makeProblem(experiment, storage);
    const std::string ownFormula = problems[storage].op->isOpen ? run.formula : "";
    auto& [setting, jobs] = groups[{storage, ownFormula}];
    if (!setting) setting = makeSetting(problems[storage], experiment, storage, ownFormula);
    results[index] = {run, arithmetic, setting};
    run.backend == Backend::Reference && !run.isOutside() ? runReference(results[index], stop)
                                                          : jobs.push_back({&results[index]});
  }
  for (auto& [key, group] : groups) {
    if (!group.second.empty() || options.keepReference) inspectTogether(*group.first, group.second, options, stop);
  }
  return results;
}

std::string formatUlps(double ulps) {
  if (ulps < 100) return fmt::format("{:.{}f}", ulps, ulps < 10 ? 2 : 1);
  return ulps < 1e6 ? withThousands(std::llround(ulps)) : fmt::format("{:.2g}", ulps);
}

}  // namespace ulp
