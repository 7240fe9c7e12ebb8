#include "engine/analysis/inspection.hpp"

#include <cmath>

#include "engine/analysis/blame.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

double median(std::vector<double> times) {
  if (times.size() > 1) times.erase(times.begin());  // the cold one
  std::ranges::sort(times);
  return times[times.size() / 2];
}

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
  const std::array<std::string_view, 4> states{"", "over the budget, though by little",
                                               "off where the op has no agreed value", "wrong"};
  return fmt::format(
      "{} of {} {} {}; {}{} is {} in place of {}", withThousands(tally.offenders), counted(got.size(), "element"),
      tally.offenders == 1 ? "is" : "are", states[static_cast<size_t>(tally.verdict)], name,
      got.rank() == 0 ? "" : describe(unravel(tally.culprit.element, got.shape())),
      shortestDecimal(got.dtype(), tally.culprit.got),
      std::isnan(tally.culprit.truth)
          ? "NaN"
          : fmt::format("{:.{}g}", tally.culprit.truth, std::min(formatOf(got.dtype()).mantissaBits / 3 + 2, 17)));
}

std::string uncertifiedNote(int64_t count) {
  return count == 0 ? "" : fmt::format(" The reference is uncertified for {}.", counted(count, "element"));
}

void conclude(RunResult& result, bool explain, const std::stop_token& stop) {
  const Program& program = *result.program;
  const auto worst = std::ranges::max_element(result.tallies, {}, [](const Tally& tally) {
    return std::pair(tally.verdict, tally.verdict == Verdict::Rounding ? tally.maxUlps() : 0);
  });
  result.verdict = worst->verdict;
  result.culpritOutput = worst - result.tallies.begin();
  if (!explain) return;
  if (result.verdict == Verdict::Rounding) {
    result.explanation =
        "Every element is within its budget; the largest error is " +
        joined(allAxes(static_cast<int>(result.tallies.size())), " and ",
               [&](int index) {
                 const Tally& tally = result.tallies[index];
                 const bool settled = tally.ceilingUlps <= tally.maxUlps() + Reference::tolerance;
                 return fmt::format("{} ULP in {}{}", formatUlps(tally.maxUlps()), program.outputs[index].name,
                                    settled ? "" : fmt::format(" (at most {})", formatUlps(tally.ceilingUlps)));
               }) +
        ".";
  } else {
    const Cause cause = findCause(program, result.run, result.culpritOutput, worst->culprit, stop);
    result.culpritStep = cause.step;
    result.explanation = symptom(result, stop) + (cause.text.empty() ? "" : ": " + cause.text) + ".";
  }
  int64_t uncertified = 0;
  for (const Tally& tally : result.tallies) uncertified += tally.uncertified;
  result.explanation += uncertifiedNote(uncertified);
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

/// A run on its way from recipe to verdict.
struct Job {
  RunResult* result;

  std::unique_ptr<Executable> executable;
  std::vector<double> computeTimes;
  std::vector<double> inspectTimes;

  template <class Work>
  void attempt(Work work) {
    try {
      if (result->ran()) work();
    } catch (const Error& error) {
      result->failure = error.what();
    }
  }

  void build() {
    const Recipe recipe = recipeOf(*result->setting->problem.op, result->run);
    result->arithmetic = settle(result->run.arithmetic, recipe, *result->arithmetic.storage);
    result->program = std::make_shared<const Program>(compile(result->setting->problem, recipe, result->arithmetic));
    const Program& program = *result->program;
    const Shape& needed = result->setting->reference.outputs()[0].shape;
    if (program.outputs[0].shape != needed) {
      throw Error("the formula gives y the shape {}, but the op's is {}", describe(program.outputs[0].shape),
                  describe(needed));
    }
    std::vector<Wanted> wanted;
    for (const Program::Output& output : program.outputs) wanted.push_back({output.value, output.storage});
    executable = prepare(wanted, program.arithmetic, result->run);
    if (result->run.backend != Backend::Vulkan) return;
    const DeviceInfo device = vulkanDevice(result->run.vulkan);
    result->device = device.name + (device.software ? " (software)" : "");
  }

  void compute(std::vector<Candidate>& candidates, const std::stop_token& stop) {
    const Program& program = *result->program;
    result->outputs.clear();
    const Executable::Result computed = executable->run(stop);
    computeTimes.push_back(computed.computeMs);
    result->transferMs = computed.transferMs;
    const DType compute = *program.arithmetic.compute;
    const DType accumulate = program.arithmetic.accumulate.value_or(compute);
    for (size_t index = 0; index < computed.outputs.size(); ++index) {
      result->outputs.push_back(computed.outputs[index].reshaped(program.outputs[index].shape));
      candidates.push_back({index, result->outputs.back(),
                            formatOf(accumulate).mantissaBits < formatOf(compute).mantissaBits ? accumulate : compute});
    }
  }
};

/// One pass of the reference judges all the runs that share it.
void inspectTogether(Setting& setting, std::vector<Job>& jobs, const InspectOptions& options,
                     const std::stop_token& stop) {
  for (Job& job : jobs) job.attempt([&] { job.build(); });
  for (int round = 0; round <= options.repeat; ++round) {
    std::vector<Candidate> candidates;
    for (Job& job : jobs) job.attempt([&] { job.compute(candidates, stop); });
    const Stopwatch judging;
    Judgement judgement = judge(setting.reference, candidates, options.keepReference, stop);
    const double judgeMs = judging.ms();
    setting.truths = std::move(judgement.truths);
    auto tally = judgement.tallies.begin();
    for (Job& job : jobs) {
      job.attempt([&] {
        const Stopwatch concluding;
        job.result->tallies.assign(tally, tally + std::ssize(job.result->outputs));
        tally += std::ssize(job.result->outputs);
        conclude(*job.result, options.explain, stop);
        job.inspectTimes.push_back(job.computeTimes.back() + judgeMs + concluding.ms());
        job.result->computeMs = median(job.computeTimes);
        job.result->inspectMs = median(job.inspectTimes);
      });
    }
  }
}

}  // namespace

double RunResult::maxUlps() const {
  double most = 0;
  for (const Tally& tally : tallies) most = std::max(most, tally.maxUlps());
  return most;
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
  std::map<DType, std::shared_ptr<Setting>> settings;
  std::map<DType, std::vector<Job>> jobs;
  for (size_t index = 0; index < results.size(); ++index) {
    const Run& run = experiment.runs[index];
    const Arithmetic arithmetic = settle(run.arithmetic, {}, defaultStorage(experiment));
    auto& setting = settings[*arithmetic.storage];
    if (!setting) {
      const Problem problem = makeProblem(experiment, *arithmetic.storage);
      setting = std::make_shared<Setting>(Setting{problem, Reference(problem, *arithmetic.storage)});
    }
    results[index] = {run, arithmetic, setting};
    run.backend == Backend::Reference ? runReference(results[index], stop)
                                      : jobs[*arithmetic.storage].push_back({&results[index]});
  }
  for (auto& [storage, setting] : settings) inspectTogether(*setting, jobs[storage], options, stop);
  return results;
}

std::string formatUlps(double ulps) {
  if (ulps < 100) return fmt::format("{:.{}f}", ulps, ulps < 10 ? 2 : 1);
  return ulps < 1e6 ? withThousands(std::llround(ulps)) : fmt::format("{:.2g}", ulps);
}

}  // namespace ulp
