#include "engine/analysis/sweep.hpp"

#include <cmath>

namespace ulp {
namespace {

constexpr int64_t slicesKept = 4;  // in a sweep of the length, so that the longest stays quick

std::vector<double> settingsOf(Knob knob) {
  std::vector<double> settings;
  for (int octave = knob == Knob::Length ? 0 : -4; octave <= (knob == Knob::Length ? 17 : 15); ++octave)
    settings.push_back(std::ldexp(1.0, octave));
  return settings;
}

}  // namespace

Experiment turned(Experiment experiment, Knob knob, double setting) {
  const Op& op = opNamed(experiment.op);
  const std::string& name = op.inputs[0].name;
  auto* generator =
      experiment.inputs.contains(name) ? std::get_if<Generator>(&experiment.inputs[name].source) : nullptr;
  if (generator == nullptr || !generator->shape)
    throw Error("a sweep needs {} to come from a generator with a shape", name);
  if (knob != Knob::Length) {
    (knob == Knob::Scale ? generator->scale : generator->offset) = setting;
    return experiment;
  }
  const Axes axes = makeProblem(experiment, defaultStorage(experiment)).resolvedAxes();
  Shape& shape = *generator->shape;
  if (shape.empty() || !experiment.inputs[name].view.empty())
    throw Error("a sweep of the length needs {} to have an axis and no view", name);
  const int axis = axes.empty() ? rankOf(shape) - 1 : axes.back();
  int64_t room = slicesKept;
  for (const int other : otherAxes({axis}, rankOf(shape))) {
    shape[other] = std::min(shape[other], room);
    room /= std::max<int64_t>(shape[other], 1);
  }
  shape[axis] = static_cast<int64_t>(setting);
  return experiment;
}

std::vector<std::vector<SweepPoint>> sweep(const Experiment& experiment, Knob knob, const std::stop_token& stop) {
  std::vector<std::vector<SweepPoint>> curves(experiment.runs.size());
  for (const double setting : settingsOf(knob)) {
    auto curve = curves.begin();
    for (const RunResult& result : inspect(turned(experiment, knob, setting), {.explain = false}, stop)) {
      const bool special =
          std::ranges::any_of(result.tallies, [](const Tally& tally) { return std::isinf(tally.culprit.ulps); });
      (curve++)->push_back(
          {setting, result.ran() ? (special ? infinity : result.maxUlps()) : notANumber, result.verdict});
    }
  }
  return curves;
}

std::string describeBreak(const std::vector<SweepPoint>& points, Knob knob) {
  const auto failed = std::ranges::find_if(points, [](const SweepPoint& point) { return std::isnan(point.maxUlps); });
  if (failed != points.end()) return fmt::format("does not run at {} {}", knobNames[knob], failed->setting);
  const auto worst = std::ranges::max_element(points, {}, &SweepPoint::verdict);
  if (worst->verdict == Verdict::Rounding) return "within its budget throughout";
  return fmt::format("first {} at {} {}", verdictNames[worst->verdict], knobNames[knob], worst->setting);
}

}  // namespace ulp
