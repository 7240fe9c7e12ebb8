#include "engine/diagnose/parting.hpp"

#include <bit>
#include <ranges>

#include "engine/diagnose/fewest.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/diagnose/steps.hpp"

namespace ulp {
namespace {

using Pair = std::array<RunSettings, 2>;

struct Change {
  std::string description;
  std::function<void(RunSettings&)> apply;  ///< to both runs
};

/// The largest gap in ULPs, which is infinite where just one value is finite.
double gapBetween(const Tensor& a, const Tensor& b) {
  double gap = 0;
  for (int64_t at = 0; at < a.size(); ++at) gap = std::max(gap, ulpsOff(b.at(at), a.at(at), a.dtype()));
  return gap;
}

std::string gapText(double gap) {
  return std::isinf(gap) ? "a NaN or an infinity" : fmt::format("{} ULP", formatUlps(gap));
}

std::string firstStepApart(const RunResult& first, const RunResult& second, size_t output, int64_t element,
                           const std::stop_token& stop) {
  if (first.run.steps != second.run.steps) return "";
  const std::vector<StepReport> others = analyseSteps(second, output, element, stop);
  for (const StepReport& step : analyseSteps(first, output, element, stop)) {
    const auto other = std::ranges::find(others, step.label, &StepReport::label);
    if (other == others.end() || other->values.shape() != step.values.shape()) continue;
    const double gap = gapBetween(step.values, other->values);
    if (gap == 0) continue;
    return fmt::format("They part at {}`{}`, by {}. ", step.label.derived ? "the gradient of " : "",
                       excerpt(step.label.text()), gapText(gap));
  }
  return "";
}

/// The second run takes the first one's setting, or both take one that leaves nothing to the backend.
std::vector<Change> changesFor(const Pair& runs) {
  std::vector<Change> changes;
  const auto& [first, second] = runs;
  const auto align = [&](auto Arithmetic::* setting, std::string description) {
    if (first.arithmetic.*setting != second.arithmetic.*setting)
      changes.push_back({std::move(description), [setting, own = first.arithmetic](RunSettings& run) {
                           run.arithmetic.*setting = own.*setting;
                         }});
  };
  if (first.recipe != second.recipe || first.formula != second.formula) {
    changes.push_back({"the same steps", [own = first](RunSettings& run) {
                         std::tie(run.recipe, run.formula) = std::tie(own.recipe, own.formula);
                       }});
  }
  align(&Arithmetic::compute, "the same compute dtype");
  align(&Arithmetic::accumulate, "the same accumulator");
  align(&Arithmetic::flushToZero, "subnormals treated alike");
  align(&Arithmetic::foldScalars, "scalars folded alike");
  align(&Arithmetic::rounding, "the same rounding");
  align(&Arithmetic::tensorCore, "the same tensor core");
  if (std::ranges::any_of(runs, [](const RunSettings& run) {
        return run.computed.backend == Backend::Vulkan && run.computed.vulkan.math == Math::Native;
      }))
    changes.push_back({"strict math in place of the device's own",
                       [](RunSettings& run) { run.computed.vulkan.math = Math::Strict; }});
  changes.push_back({"sequential sums", [](RunSettings& run) { run.arithmetic.order = SumOrder::Sequential; }});
  return changes;
}

/// Whether the runs give the same output once they are `changed`.
bool agree(const std::array<const RunResult*, 2>& results, const Pair& runs, const Pair& changed, size_t output,
           const std::stop_token& stop) {
  try {
    const Setting& setting = *results[0]->setting;
    const auto outputOf = [&](size_t side) {
      const Run run = changed.at(side).run();
      if (run == runs.at(side).run()) return results.at(side)->outputs[output];
      return subjectOf(run)->run(setting.problem, setting.reference, stop).outputs[output];
    };
    const Tensor a = outputOf(0);
    const Tensor b = outputOf(1);
    return a && b && a.shape() == b.shape() && std::ranges::equal(a.values(), b.values(), sameValue);
  } catch (const Error&) {
    return false;  // a recipe or a device may refuse the other's settings
  }
}

/// The first primitive that two backends compute differently, though the runs agree in all else.
std::string deviceOwn(const Pair& runs, const Setting& setting, size_t output, const std::stop_token& stop) {
  std::array<Answer, 2> answers;
  for (const size_t side : {0, 1})
    answers.at(side) = subjectOf(runs.at(side).run())->run(setting.problem, setting.reference, stop);
  const std::vector<double> values = answers[0].outputs[output].values();
  const std::vector<double> others = answers[1].outputs[output].values();
  const int64_t element = std::ranges::mismatch(values, others, sameValue).in1 - values.begin();
  if (element == std::ssize(values)) return "";
  std::array<Exprs, 2> nodes;
  std::array<Replay, 2> replays;
  for (const size_t side : {0, 1}) {
    const Expr& root = answers.at(side).program->valueOf(output);
    nodes.at(side) = topologicalOrder({root});
    replays.at(side) = replayPart(*answers.at(side).program, runs.at(side).computed, root,
                                  sliceThrough(unravel(element, root->shape), root->shape, {}), stop);
  }
  for (const auto& [a, b] : std::views::zip(nodes[0], nodes[1])) {
    if (!replays[0].values.contains(a.get())) continue;
    const double gap = gapBetween(replays[0].values[a.get()], replays[1].values[b.get()]);
    if (gap > 0)
      return fmt::format(" With like settings, the device's {} is still {} apart.", infoOf(a->primitive).name,
                         gapText(gap));
  }
  return "";
}

std::string fewestChanges(const RunResult& first, const RunResult& second, size_t output, const std::stop_token& stop) {
  Pair runs{RunSettings::of(first.run), RunSettings::of(second.run)};
  runs[0].arithmetic = first.arithmetic;
  runs[1].arithmetic = second.arithmetic;
  const std::vector<Change> changes = changesFor(runs);
  for (const unsigned chosen : subsetsBySize(changes.size()) | std::views::join) {
    Pair changed = runs;
    std::vector<std::string> names;
    for (size_t index = 0; index < changes.size(); ++index) {
      if ((chosen >> index & 1U) == 0) continue;
      std::ranges::for_each(changed, changes[index].apply);
      names.push_back(changes[index].description);
    }
    if (agree({&first, &second}, runs, changed, output, stop))
      return fmt::format("With {}, all are identical.", joined(names, " and "));
  }
  for (const Change& change : changes) std::ranges::for_each(runs, change.apply);
  std::string rest;
  try {
    rest = deviceOwn(runs, *first.setting, output, stop);
  } catch (const Error&) {  // one of them refuses the other's settings
  }
  return "No change of settings makes all identical." + rest;
}

}  // namespace

std::string explainParting(const RunResult& first, const RunResult& second, size_t output, int64_t element,
                           const std::stop_token& stop) {
  if (!first.program || !second.program) return "";
  if (first.arithmetic.storage != second.arithmetic.storage)
    return "They part at the start, by storing their inputs in different dtypes.";
  return firstStepApart(first, second, output, element, stop) + fewestChanges(first, second, output, stop);
}

}  // namespace ulp
