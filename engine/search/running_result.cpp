#include "engine/search/running_result.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr int64_t mostPoints = 256;
constexpr int64_t leastPoints = 16;
constexpr int64_t mostTerms = 1 << 24;  // in all of the points together

/// A row for each count, in which the terms past that count are `neutral`.
Tensor beginningsOf(const Tensor& slice, const std::vector<double>& counts, double neutral,
                    const std::stop_token& stop) {
  const Shape shape{std::ssize(counts), slice.size()};
  const Expr isIn =
      less(cast(position(shape, 1), DType::F64), input(Tensor(DType::F64, {shape[0], 1}, counts), DType::F64));
  return evaluate({{where(isIn, input(slice.reshaped({1, shape[1]}), DType::F64), neutral), slice.dtype()}}, stop)[0];
}

}  // namespace

bool hasRunningResult(const RunResult& result) {
  const Problem& problem = result.setting->problem;
  if (!problem.op->neutral || !canBeRepeated(result) || problem.first().size() == 0) return false;
  const bool isStored = roundTo(problem.first().dtype(), *problem.op->neutral) == *problem.op->neutral;
  const bool isAlone = problem.inputs.size() - problem.inputs.count(seedName) == 1;
  return isStored && isAlone && problem.sliceLength() > 1 && problem.sliceLength() <= mostTerms / leastPoints;
}

RunningResult runningResultOf(const std::vector<RunResult>& results, size_t chosen, const Coordinates& element,
                              const std::stop_token& stop) {
  const int64_t length = results[chosen].setting->problem.sliceLength();
  const int64_t points = std::min({length, mostPoints, mostTerms / length});
  std::vector<double> counts;
  for (int64_t point = 1; point <= points; ++point)
    counts.push_back(static_cast<double>(divideUp(point * length, points)));

  RunningResult running;
  Trials trials;
  for (const RunResult& result : results) {
    PlottedRun& run = running.runs.emplace_back();
    if (!hasRunningResult(result)) continue;
    const Problem& problem = result.setting->problem;
    const Tensor slice = problem.first().sliceAt(element, problem.resolvedAxes());
    const Trial trial = trials.tryOn(
        result, {{problem.op->inputs[0].name, beginningsOf(slice, counts, *problem.op->neutral, stop)}}, stop);
    const DType dtype = result.storageOf(0);
    run = {
        {counts, trial.got.values()},
        {counts, compare(trial.got, trial.truth, Metric::Ulps, dtype, stop).differences.values()},
        fmt::format(
            "{} {}, where {} is true",
            result.arithmetic.rounding == Rounding::Stochastic ? "each point is a fresh draw; the last is" : "ends at",
            shortestDecimal(dtype, trial.got.at(points - 1)), trueDecimal(dtype, trial.truth.at(points - 1)))};
    if (&result == &results[chosen]) running.truth = {counts, trial.truth.values()};
  }
  return running;
}

}  // namespace ulp
