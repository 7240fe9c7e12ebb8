#include "engine/search/function_plot.hpp"

#include <cmath>
#include <ranges>

namespace ulp {
namespace {

constexpr int64_t sampleCount = 1024;
constexpr int poleShare = 50;  // at most one value in so many is left off each end of a plot

/// Where samples round to the same float, each run's line is a stair, and its error is one point.
struct Samples {
  std::vector<double> places;
  Tensor stored;

  [[nodiscard]] Curve atEachFloat(const std::function<double(int64_t)>& valueAt) const {
    Curve curve;
    for (int64_t at = 0; at < stored.size(); ++at) {
      if (!std::isfinite(stored.at(at)) || (at > 0 && stored.at(at) == stored.at(at - 1))) continue;
      curve.positions.push_back(stored.at(at));
      curve.values.push_back(valueAt(at));
    }
    return curve;
  }
};

double errorOn(ErrorScale scale, double got, double truth, DType dtype) {
  const double error = difference(got, truth, scale == ErrorScale::Ulps ? Metric::Ulps : Metric::Relative, dtype);
  if (scale != ErrorScale::Digits) return error;
  return error < 1 && std::isfinite(error) ? -std::log10(std::max(error, formatOf(dtype).unitRoundoff())) : 0;
}

std::string findingOf(const Samples& samples, const Trial& trial, DType dtype, const std::string& variable) {
  const std::vector<double> ulps = compare(trial.got, trial.truth, Metric::Ulps, dtype).differences.values();
  const auto worst =
      std::ranges::max_element(ulps, {}, [](double error) { return std::isfinite(error) ? error : infinity; });
  const int64_t at = worst - ulps.begin();
  const std::string place =
      fmt::format("{} = {}", variable, shortestDecimal(samples.stored.dtype(), samples.stored.at(at)));
  if (std::isfinite(*worst) && *worst < 1000)
    return fmt::format("at most {} ULP off, at {}", formatUlps(*worst), place);
  return fmt::format("{} in place of {}, at {}", shortestDecimal(dtype, trial.got.at(at)),
                     trueDecimal(dtype, trial.truth.at(at)), place);
}

std::pair<double, double> heightsOf(const FunctionPlot& plot) {
  std::vector<double> values = plot.truth.values;
  for (const PlottedRun& run : plot.runs) values.append_range(run.values.values);
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 1};
  std::ranges::sort(values);
  const double low = values[values.size() / poleShare];
  const double high = values[values.size() - 1 - values.size() / poleShare];
  const double room = low < high ? high - low : infinity;
  return {std::max(values.front(), low - room), std::min(values.back(), high + room)};
}

}  // namespace

std::optional<std::string> variableOf(const RunResult& result) {
  const Problem& problem = result.setting->problem;
  if (!result.program || (!problem.op->isOpen && (problem.op->axes != AxisUse::None || problem.op->inputs.size() > 1)))
    return std::nullopt;
  const auto mixes = [](const Expr& node) {
    return node->family() == Family::Reduction || node->family() == Family::Compound ||
           node->primitive == Primitive::Position || node->primitive == Primitive::Gather ||
           (node->family() == Family::View && sizeOf(node->operands[0]->shape) > 1);
  };
  const Expr& y = result.program->outputs[0].value;
  if (y->shape != problem.first().shape() || std::ranges::any_of(topologicalOrder({y}), mixes)) return std::nullopt;
  std::optional<std::string> variable;
  for (const auto& [name, tensor] : problem.inputs) {
    if (&tensor == &problem.first())
      variable = name;
    else if (name != seedName && tensor.size() != 1)
      return std::nullopt;
  }
  return variable;
}

std::vector<double> samplesOf(const Stretch& stretch) {
  std::vector<double> places(sampleCount);
  // An irrational offset keeps off round numbers, on which arithmetic is often exact.
  for (int64_t at = 0; at < sampleCount; ++at)
    places[at] = stretch.at((static_cast<double>(at) + std::numbers::inv_pi) / sampleCount);
  return places;
}

FunctionPlot plotFunction(const std::vector<RunResult>& results, size_t chosen, const Stretch& stretch,
                          ErrorScale scale, const std::stop_token& stop) {
  FunctionPlot plot{.leastError = scale == ErrorScale::Ulps ? 0.01 : 1};
  const std::vector<double> places = samplesOf(stretch);
  Trials trials;
  for (const RunResult& result : results) {
    PlottedRun& run = plot.runs.emplace_back();
    const auto variable = canBeRepeated(result) ? variableOf(result) : std::nullopt;
    if (!variable) continue;
    const Samples samples{places, Tensor(*result.arithmetic.storage, {sampleCount}, places)};
    std::map<std::string, Tensor> inputs;
    for (const auto& [name, tensor] : result.setting->problem.inputs) {
      if (name != seedName) inputs[name] = name == variable ? samples.stored : tensor.reshaped({});
    }
    const Trial trial = trials.tryOn(result, inputs, stop);
    const DType dtype = result.storageOf(0);
    run = {{places, trial.got.values()},
           samples.atEachFloat([&](int64_t at) { return errorOn(scale, trial.got.at(at), trial.truth.at(at), dtype); }),
           findingOf(samples, trial, dtype, *variable)};
    if (&result == &results[chosen]) plot.truth = samples.atEachFloat([&](int64_t at) { return trial.truth.at(at); });
    plot.leastError = std::min(
        plot.leastError,
        scale == ErrorScale::Ulps ? 1 : std::pow(10, std::floor(std::log10(formatOf(dtype).unitRoundoff())) - 1));
  }
  plot.heights = heightsOf(plot);
  return plot;
}

}  // namespace ulp
