#include "engine/search/value_sweep.hpp"

#include <cmath>

namespace ulp {
namespace {

constexpr int64_t sampledValues = 65536;
constexpr int64_t curvePoints = 1024;

/// In rising order, with NaN last.
std::vector<double> valuesWithin(DType dtype, double reach) {
  std::vector<double> values;
  const int bits = formatOf(dtype).bits();
  for (uint64_t step = 0; step < std::min<uint64_t>(sampledValues, uint64_t{2} << (std::min(bits, 32) - 1)); ++step) {
    // In a wide dtype an odd multiplier fills the low bits, which round numbers would leave at 0.
    const uint64_t pattern = bits <= 16 ? step : step << (bits - 16) | (step * 0x9E3779B97F4A7C15U) >> (80 - bits);
    const double even = reach * (2 * (static_cast<double>(step) + 1 / std::numbers::pi) / sampledValues - 1);
    const double value = bits > 16 && std::isfinite(reach) ? roundTo(dtype, even) : decode(dtype, pattern);
    if (std::abs(value) <= reach || std::isinf(reach)) values.push_back(value);
  }
  std::ranges::sort(values, {},
                    [](double value) { return std::pair(std::isnan(value), std::isnan(value) ? 0 : value); });
  return values;
}

/// The largest magnitude in each of equal stretches of the horizontal axis.
Curve curveOver(const std::vector<double>& places, const Tensor& values) {
  const auto first = std::ranges::find_if(places, [](double place) { return std::isfinite(place); });
  const double stretch = -2 * *first / curvePoints;
  Curve curve;
  for (auto begin = first, end = first; begin != places.end() && std::isfinite(*begin); begin = end) {
    end = std::find_if(begin + 1, places.end(), [&](double place) { return !(place < *begin + stretch); });
    const Tensor part = values.sliced({{begin - places.begin(), end - begin}});
    curve.positions.push_back(*begin);
    curve.values.push_back(curveOf(part, 1).values[0]);
  }
  return curve;
}

std::string findingOf(const RunResult& result, const std::vector<double>& x, bool exhaustive) {
  const DType storage = *result.arithmetic.storage;
  const Tally& tally = result.tallies[0];
  const std::string all =
      fmt::format("{}{} {} values", exhaustive ? "all " : "", withThousands(std::ssize(x)), nameOf(storage));
  const std::string place = shortestDecimal(storage, x[result.focus().value_or(0)]);
  if (result.verdict == Verdict::Rounding)
    return fmt::format("within its budget on {}; at most {} ULP, at x = {}", all, tally.largest.text(), place);
  return fmt::format("{} on {} of {}, such as {} in place of {} at x = {}", verdictNames[result.verdict],
                     tally.offendersText(), all, shortestDecimal(result.storageOf(0), tally.culprit.got),
                     trueDecimal(result.storageOf(0), tally.culprit.truth), place);
}

}  // namespace

bool isElementwise(const Experiment& experiment) {
  const Op& op = *experiment.op;
  return op.isOpen || (op.axes == AxisUse::None && op.inputs.size() == 1);
}

ValueSweep sweepValues(const Experiment& experiment, const Run& run, int derivative, double reach,
                       const std::stop_token& stop) {
  const Op& op = *experiment.op;
  if (!isElementwise(experiment)) throw Error("a sweep over x needs an elementwise op, and {} is none", op.name);
  if (!subjectOf(run)->followsInputs()) return {.finding = "made elsewhere, so it cannot follow"};
  const DType storage = run.arithmetic.storage.value_or(defaultStorage(experiment));
  std::vector<double> x = valuesWithin(storage, reach);
  Experiment own{experiment.op,
                 {{firstInputOf(experiment), {.source = Tensor(storage, {std::ssize(x)}, x), .hasOwnDtype = true}}},
                 "none",
                 false,
                 experiment.parameters,
                 {run}};
  if (derivative > 0 || op.has("derivative")) own.parameters["derivative"] = std::to_string(derivative);
  const RunResult result = inspect(own, {.keepReference = true, .explain = false}, stop)[0];
  if (!result.ran()) return {.finding = "does not run: " + result.failure};
  const Truth& truth = result.setting->truths[0];
  if (truth.value.size() != std::ssize(x)) throw Error("a sweep over x needs a formula that keeps the shape of x");

  ValueSweep sweep{.verdict = result.verdict,
                   .largest = result.largestError(),
                   .count = std::ssize(x),
                   .finding = findingOf(result, x, formatOf(storage).bits() <= 16)};
  if (std::isinf(reach)) std::ranges::transform(x, x.begin(), [](double value) { return std::asinh(value); });
  sweep.truth = curveOver(x, truth.value);
  sweep.values = curveOver(x, result.outputs[0]);
  sweep.ulps =
      curveOver(x, compare(result.outputs[0], truth.value, Metric::Ulps, result.storageOf(0), stop).differences);
  sweep.budget = curveOver(x, result.budgetOn(0, wholeBox(result.setting->reference.outputs()[0].value->shape), stop)
                                  .reshaped(truth.value.shape()));
  return sweep;
}

}  // namespace ulp
