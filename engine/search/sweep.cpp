#include "engine/search/sweep.hpp"

#include <cmath>
#include <ranges>
#include <set>

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr int64_t slicesKept = 4;  // in a sweep of the length, so that the longest stays quick

constexpr int longestOctave = 17;
constexpr int roomOctaves = 3;  // so that a normal value, scaled, stays finite

/// Every octave where models live, and ever fewer from there to both ends of the dtype.
std::set<int> octavesOf(DType storage, Knob knob) {
  const int highest = std::ilogb(formatOf(storage).largest) - (knob == Knob::Offset ? 0 : roomOctaves);
  const int lowest = knob == Knob::Offset ? -4 : std::ilogb(formatOf(storage).smallestSubnormal());
  std::set<int> octaves{std::from_range, std::views::iota(-4, 16)};
  for (const int far : {8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512}) octaves.insert({far, -far});
  octaves.insert({lowest, highest});
  std::erase_if(octaves, [&](int octave) { return octave < lowest || octave > highest; });
  return octaves;
}

std::set<double> settingsFor(const Experiment& experiment, const Run& run, Knob knob) {
  std::set<double> settings;
  for (const int octave : knob == Knob::Length
                              ? std::set<int>(std::from_range, std::views::iota(0, longestOctave + 1))
                              : octavesOf(run.arithmetic.storage.value_or(defaultStorage(experiment)), knob)) {
    const double setting = std::ldexp(1.0, knob == Knob::Temperature ? -octave : octave);
    if (std::isfinite(setting)) settings.insert({setting, knob == Knob::Offset ? -setting : setting});
  }
  return settings;
}

void setLength(Experiment& experiment, const std::string& name, int64_t length) {
  auto* generator = std::get_if<Generator>(&experiment.inputs[name].source);
  if (generator == nullptr || !generator->shape || generator->shape->empty() || !experiment.inputs[name].view.empty())
    throw Error("a sweep of the length needs {} to come from a generator, with an axis and no view", name);
  Shape shape = *generator->shape;
  const int rank = rankOf(shape);
  const int axis =
      axesOrLast(experiment.op->axes == AxisUse::None ? Axes() : resolveAxes(axesOf(experiment, rank), rank), rank)
          .back();
  int64_t room = slicesKept;
  for (const int other : otherAxes({axis}, rank)) {
    shape[other] = std::min(shape[other], room);
    room /= std::max<int64_t>(shape[other], 1);
  }
  shape[axis] = length;
  for (auto& [other, spec] : experiment.inputs) {
    if (auto* follower = std::get_if<Generator>(&spec.source)) follower->shape.reset();
  }
  generator->shape = shape;
}

SweepPoint pointOf(const RunResult& result, double setting, const std::stop_token& stop) {
  if (!result.ran()) return {setting, {notANumber, notANumber}, notANumber, result.verdict, result.failure};
  SweepPoint point{setting, result.largestError(), notANumber, result.verdict};
  const auto worst = std::ranges::max_element(
      result.tallies, {}, [](const Tally& tally) { return tally.worst.empty() ? -1 : tally.maxUlps(); });
  if (!worst->worst.empty())
    point.budgetUlps = result.budgetAt(worst - result.tallies.begin(), worst->worst[0].element, stop);
  for (const Tally& tally : result.tallies) {
    if (!std::isinf(tally.culprit.ulps)) continue;
    point.largest = {infinity, infinity};
    if (!point.special && !std::isfinite(tally.culprit.got)) point.special = tally.culprit.got;
  }
  return point;
}

}  // namespace

Experiment turned(Experiment experiment, Knob knob, double setting) {
  const std::string name = firstInputOf(experiment);
  if (!experiment.inputs.contains(name)) throw Error("{} needs the input {}", experiment.op->name, name);
  std::erase_if(experiment.runs, [](const Run& run) { return !subjectOf(run)->followsInputs(); });
  if (experiment.runs.empty()) throw Error("an output made elsewhere cannot be swept; add a run");
  InputSpec& spec = experiment.inputs[name];
  if (knob == Knob::Length) {
    setLength(experiment, name, static_cast<int64_t>(setting));
  } else if (auto* generator = std::get_if<Generator>(&spec.source); generator == nullptr) {
    for (Run& run : experiment.runs) run.arithmetic.storage = run.arithmetic.storage.value_or(spec.ownDtype());
    const Expr x = input(std::get<Tensor>(spec.source), DType::F64);
    const Expr changed = knob == Knob::Offset ? x + setting : x * (knob == Knob::Scale ? setting : 1 / setting);
    spec = {
        .source = evaluate({{changed, DType::F64}})[0], .view = spec.view, .edits = spec.edits, .scheme = spec.scheme};
  } else if (knob == Knob::Temperature) {
    generator->scale /= setting;
    generator->offset /= setting;
  } else {
    (knob == Knob::Scale ? generator->scale : generator->offset) = setting;
  }
  return experiment;
}

std::vector<double> settingsOf(const Experiment& experiment, Knob knob) {
  std::set<double> settings;
  for (const Run& run : experiment.runs) settings.merge(settingsFor(experiment, run, knob));
  return {settings.begin(), settings.end()};
}

std::vector<std::vector<SweepPoint>> sweep(const Experiment& experiment, Knob knob, const std::stop_token& stop,
                                           const Progress& progress) {
  std::vector<std::vector<SweepPoint>> curves(experiment.runs.size());
  const std::vector<double> settings = settingsOf(experiment, knob);
  for (const auto [done, setting] : std::views::enumerate(settings)) {
    progress(static_cast<double>(done) / static_cast<double>(settings.size()));
    std::vector<RunResult> results;
    try {
      results = inspect(turned(experiment, knob, setting), {.explain = false}, stop);
    } catch (const Error&) {
      // An op may refuse the shortest lengths, as one that works on pairs does.
      const bool hasBegun = std::ranges::any_of(curves, [](const auto& curve) { return !curve.empty(); });
      if (knob != Knob::Length || hasBegun || setting == settings.back()) throw;
    }
    size_t run = 0;
    for (const RunResult& result : results) {
      while (!subjectOf(experiment.runs[run])->followsInputs()) ++run;
      const std::set<double> own = settingsFor(experiment, experiment.runs[run], knob);
      if (setting >= *own.begin() && setting <= *own.rbegin()) curves[run].push_back(pointOf(result, setting, stop));
      ++run;
    }
  }
  return curves;
}

std::string describeSetting(double setting) {
  const int octave = std::ilogb(setting);
  if (octave < -6 || octave > longestOctave) return fmt::format("{}2^{}", setting < 0 ? "-" : "", octave);
  return fmt::format("{}", setting);
}

std::string describeBreak(const std::vector<SweepPoint>& points, Knob knob) {
  if (points.empty()) return "made elsewhere, so it cannot follow";
  const auto failed = std::ranges::find_if(points, [](const SweepPoint& point) { return !point.failure.empty(); });
  if (failed != points.end())
    return fmt::format("does not run at {} {}: {}", knobNames[knob], describeSetting(failed->setting), failed->failure);
  const Verdict worst = std::ranges::max(points, {}, &SweepPoint::verdict).verdict;
  if (worst == Verdict::Rounding) return "within its budget throughout";
  // Outward from the mildest setting, in both directions.
  const auto mild = std::ranges::lower_bound(points, knob == Knob::Offset ? 0 : 1, {}, &SweepPoint::setting);
  std::vector<std::string> firsts;
  const auto look = [&](auto side) {
    const auto first = std::ranges::find(side, worst, &SweepPoint::verdict);
    if (first != side.end()) firsts.push_back(describeSetting(first->setting));
  };
  look(std::ranges::subrange(mild, points.end()));
  if (knob == Knob::Offset || mild == points.end() || mild->verdict != worst)
    look(std::ranges::subrange(points.begin(), mild) | std::views::reverse);
  return fmt::format("first {} at {} {}", verdictNames[worst], knobNames[knob], joined(firsts, " and at "));
}

}  // namespace ulp
