#include "engine/diagnose/steps.hpp"

#include <cmath>

#include "engine/cpu/executor.hpp"
#include "engine/diagnose/explanation.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr double lossyUlps = 8;

struct Step {
  StepLabels::Label label;
  Expr result;  ///< its last node
  bool adds = false;
};

std::vector<Step> stepsIn(const Program& program, const Expr& root, const NodeMap<Tensor>& values) {
  const auto isResult = [&](const Expr& node) {
    return node->family() != Family::Elementwise && !program.labels->nameOf(node.get()).empty();
  };
  std::vector<Step> steps;

  for (const Expr& node : topologicalOrder({program.outputs[0].value, root})) {
    const auto* label = program.labels->labelOf(node.get());
    if (label == nullptr || !values.contains(node.get()) || node->primitive == Primitive::Input) continue;
    // A step's own copy of an input is none of its work.
    if (node->primitive == Primitive::Copy && node->operands[0]->primitive == Primitive::Input) continue;
    const auto earlier = std::ranges::find(steps, *label, &Step::label);
    bool adds = node->primitive == Primitive::Add || node->primitive == Primitive::Sub || addsUp(node->primitive);
    Expr result = node;
    if (earlier != steps.end()) {
      adds = adds || earlier->adds;
      // Of a step's several results, the largest tells most.
      if (isResult(earlier->result) && (!isResult(node) || sizeOf(earlier->result->shape) > sizeOf(node->shape)))
        result = earlier->result;
      steps.erase(earlier);
    }
    steps.push_back({*label, result, adds});
  }
  std::ranges::stable_sort(steps, {}, [&](const Step& step) { return program.labels->turnOf(step.label); });
  // The rescue of a gradient is no step of the recipe, so it shows only where it is needed.
  const auto valuesOf = [&](const Expr& node) { return values.at(node.get()).values(); };
  if (root->primitive == Primitive::Rescue && root != program.outputs[0].value &&
      std::ranges::equal(valuesOf(root), valuesOf(root->operands[0]), sameValue))
    steps.pop_back();
  return steps;
}

/// The node that a forward step names. A gradient may use only what lies behind it, such as the exponentials of a
/// log_softmax.
Expr namedResultOf(const Program& program, const Step& step) {
  Expr named = step.result;
  for (const Expr& node : step.label.derived ? Exprs() : topologicalOrder({program.outputs[0].value})) {
    const auto* label = program.labels->labelOf(node.get());
    if (label != nullptr && *label == step.label && node->depth > named->depth &&
        !program.labels->nameOf(node.get()).empty())
      named = node;
  }
  return named;
}

/// `worstOperand` is the largest error, in ULPs, of the steps before.
void measure(StepReport& report, const Step& step, const Tensor& given, const Tensor& ideal, bool operandsHoldNan,
             double worstOperand) {
  const DType dtype = report.values.dtype();
  const Format& format = formatOf(dtype);
  bool overflow = false;
  bool underflow = false;
  for (int64_t element = 0; element < given.size(); ++element) {
    const double got = report.values.at(element);
    const long double exact = given.exactlyAt(element);
    overflow = overflow || (!std::isfinite(got) && std::isfinite(exact));
    underflow = underflow || (got == 0 && exact != 0 && std::abs(exact) < format.smallestNormal());
    const long double wanted = ideal.exactlyAt(element);
    const double inherited =
        sameValue(exact, wanted)
            ? 0
            : static_cast<double>(std::abs(exact - wanted) / ulpAt(dtype, static_cast<double>(wanted)));
    report.madeUlps = std::max(report.madeUlps, ulpsMade(got, exact, dtype));
    report.inheritedUlps = std::max(report.inheritedUlps, std::isfinite(inherited) ? inherited : infinity);
  }
  const bool lossy = std::isfinite(report.madeUlps) && report.madeUlps > lossyUlps;
  const bool magnifies = std::isfinite(report.inheritedUlps) && report.inheritedUlps > 64 * std::max(worstOperand, 0.5);
  std::vector<std::string_view> events;
  if (overflow) events.emplace_back("overflow");
  if (report.summary.nans > 0 && !operandsHoldNan && !overflow) events.emplace_back("invalid operation");
  if (underflow) events.emplace_back("underflow");
  if (step.adds && magnifies) events.emplace_back("cancellation");
  if (step.adds && lossy && !magnifies) events.emplace_back("absorption or cancellation");
  report.events = joined(events);
}

}  // namespace

std::vector<StepReport> analyseSteps(const RunResult& result, size_t output, int64_t element,
                                     const std::stop_token& stop, Calls calls) {
  if (calls == Calls::Opened) {
    RunResult opened = result;
    opened.program = std::make_shared<const Program>(
        compile(result.setting->problem, *result.program->recipe, result.program->arithmetic, Purpose::OpenedRun));
    if (result.verdict != Verdict::Rounding) explain(opened, stop);
    return analyseSteps(opened, output, element, stop);
  }
  const Program& program = *result.program;
  const Expr& root = program.outputs.at(output).value;
  if (!root || sizeOf(root->shape) == 0) return {};
  const Axes axes = result.setting->problem.sliceAxes(root->rank());
  const auto sliceOf = [&](int64_t at) { return sliceThrough(unravel(at, root->shape), root->shape, axes); };
  const Computed& where = *result.run.computed();
  const Replay whole = replayPart(program, where, root, sliceOf(element), stop);
  const Tally& tally = result.tallies[output];
  const bool holdsCulprit = output == result.culpritOutput && tally.verdict != Verdict::Rounding &&
                            sliceOf(tally.culprit.element) == sliceOf(element);

  std::vector<StepReport> reports;
  double worstSoFar = 0;
  std::vector<Step> steps = stepsIn(program, root, whole.values);
  for (Step& step : steps) {
    std::optional<Replay> own;
    if (const Expr named = namedResultOf(program, step); !whole.values.contains(named.get())) {
      step.result = named;
      own = replayPart(program, where, named,
                       sliceThrough(clampedTo(unravel(element, root->shape), named->shape), named->shape,
                                    result.setting->problem.sliceAxes(named->rank())),
                       stop);
    }
    const Replay& replay = own ? *own : whole;
    // The step again in extended precision: once from the run's own operands, and once from exact ones.
    NodeMap<Tensor> operands;
    bool operandsHoldNan = false;
    for (const auto& [node, tensor] : replay.values) {
      const auto* label = program.labels->labelOf(node);
      if (node->primitive != Primitive::Constant &&
          (label == nullptr || *label != step.label || node->primitive == Primitive::Input)) {
        operands[node] = tensor;
      }
    }
    const Expr fromOperands = replay.exactly(step.result, operands);
    for (const Expr& node : topologicalOrder({fromOperands})) {
      operandsHoldNan =
          operandsHoldNan || (node->primitive == Primitive::Input && summarise(node->as<Tensor>()).nans > 0);
    }

    const auto tensors =
        evaluate({{fromOperands, DType::Extended}, {replay.exactly(step.result), DType::Extended}}, stop);

    Tensor values = replay.values.at(step.result.get());
    // In native math a driver may rearrange steps whose results are not kept, and so differ from this replay.
    const Tensor given = result.outputs[output].reshaped(root->shape).sliced(sliceOf(element));
    const bool rearranged = &step == &steps.back() && where.vulkan.math == Math::Native &&
                            values.shape() == given.shape() &&
                            !std::ranges::equal(converted(values, given.dtype()).values(), given.values(), sameValue);
    if (rearranged) values = converted(given, values.dtype());
    StepReport& report = reports.emplace_back(StepReport{step.label, step.result->shape, values, summarise(values)});
    const double largest = std::max(report.summary.highest, -report.summary.lowest);
    if (largest > 0) report.headroom = std::log2(formatOf(values.dtype()).largest) - std::log2(largest);
    measure(report, step, tensors[0], tensors[1], operandsHoldNan, worstSoFar);
    if (rearranged) report.events += std::string(report.events.empty() ? "" : ", ") + "the driver rearranged the steps";
    report.atFault = holdsCulprit && step.label == result.culpritStep;
    worstSoFar = std::max(worstSoFar, report.madeUlps + report.inheritedUlps);
  }
  return reports;
}

}  // namespace ulp
