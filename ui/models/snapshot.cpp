#include "ui/models/snapshot.hpp"

#include <ranges>

namespace ulp::ui {

namespace {

/// A formula is told apart by the first of its steps that the first run lacks.
std::string stepsName(const Experiment& experiment, int run) {
  const Run& own = experiment.runs.at(run);
  const std::string first = experiment.runs[0].formulaText();
  for (const std::string_view step :
       own.formula() == nullptr || first.empty() ? std::vector<std::string_view>() : split(own.formula()->text, '\n')) {
    if (!first.contains(step)) return excerpt(step);
  }
  return own.stepsLabel();
}

}  // namespace

std::string Snapshot::describeRun(int run) const {
  const RunResult& result = runs.at(run).result;
  if (!trimmed(result.run.name).empty()) return result.run.name;
  if (const Foreign* own = result.run.foreign())
    return fmt::format("{}, {}", excerpt(own->label()), nameOf(*result.arithmetic.storage));
  const Computed* where = result.run.computed();
  if (where == nullptr) return fmt::format("your output, {}", nameOf(*result.arithmetic.storage));
  if (where->backend == Backend::Reference)
    return fmt::format("the reference, for {}", nameOf(*result.arithmetic.storage));
  const bool software = result.device.ends_with("(software)");
  const char* place = where->backend == Backend::Vulkan ? (software ? "software Vulkan" : "Vulkan") : "CPU";
  const Arithmetic& own = result.arithmetic;
  std::string name = fmt::format("{}, {} in {}{}", stepsName(experiment, run), nameOf(*own.storage),
                                 nameOf(*own.compute), own.remarks());
  if (own.order.value_or(SumOrder::Auto) != SumOrder::Auto) name += fmt::format(", {} sums", sumOrderNames[*own.order]);
  if (own.accumulate && own.accumulate != own.compute) name += fmt::format(", summed in {}", nameOf(*own.accumulate));
  if (own.flushToZero) name += ", flushing to 0";
  return fmt::format(
      "{}, {}{}", name, place,
      where->backend == Backend::Vulkan && where->vulkan.math == Math::Native ? " with native math" : "");
}

std::vector<RunResult> Snapshot::results() const {
  return runs | std::views::transform(&Entry::result) | std::ranges::to<std::vector>();
}

Coordinates Snapshot::focusOf(int run) const {
  const Entry& entry = runs.at(run);
  return unravel(entry.result.focus().value_or(0), entry.outputs[entry.result.culpritOutput].truth.tensor.shape());
}

Snapshot takeSnapshot(const Experiment& experiment, const std::stop_token& stop) {
  const std::vector<RunResult> results = inspect(experiment, {.keepReference = true}, stop);
  const Problem& problem = results[0].setting->problem;
  int rank = problem.first().rank();
  for (const RunResult& result : results) {
    for (const Reference::Output& output : result.setting->reference.outputs())
      rank = std::max(rank, output.value->rank());
  }
  Snapshot snapshot{{}, Shape(rank, 0), problem.resolvedAxes(), experiment};

  std::vector<Layer> known;  // runs share inputs and references
  const auto layerOf = [&](const Tensor& given, const Shape& shape) {
    const Tensor tensor = given.reshaped(aligned(shape, rank));
    std::ranges::transform(snapshot.shape, tensor.shape(), snapshot.shape.begin(), std::ranges::max);
    const auto found = std::ranges::find(known, tensor, &Layer::tensor);
    return found != known.end() ? *found : known.emplace_back(Layer{tensor, summarise(tensor)});
  };
  for (const RunResult& result : results) {
    const Setting& setting = *result.setting;
    const auto& outputs = setting.reference.outputs();
    const Tensor& first = setting.problem.first();
    const auto spread = [&](const std::string& name, const Shape& shape) {
      const Tensor& tensor = setting.problem.inputs.at(name);
      return tensor.viewed(tensor.layout().broadcast(shape));
    };
    Snapshot::Entry& entry = snapshot.runs.emplace_back(Snapshot::Entry{result});
    if (problem.inputs.contains("mask") && problem.op->axes != AxisUse::None &&
        broadcastsTo(problem.inputs.at("mask").shape(), first.shape()))
      entry.mask = spread("mask", first.shape());
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Shape& shape = outputs[index].value->shape;
      const bool isResult = problem.op->isResult(outputs[index].name);
      entry.outputs.push_back({outputs[index].name, isResult ? problem.op->inputs[0].name : seedName,
                               isResult ? layerOf(first, first.shape())
                                        : layerOf(spread(seedName, outputs[0].shape), outputs[0].value->shape),
                               result.ran() && result.outputs[index] ? layerOf(result.outputs[index], shape) : Layer(),
                               layerOf(setting.truths[index].value, shape),
                               setting.truths[index].bound.reshaped(aligned(shape, rank))});
    }
  }
  return snapshot;
}

size_t Snapshot::outputAt(const Focus& focus) const {
  return std::min<size_t>(focus.output, runs.at(focus.run).outputs.size() - 1);
}

int64_t Snapshot::elementAt(const Focus& focus) const {
  const Shape& own = runs.at(focus.run).outputs[outputAt(focus)].truth.tensor.shape();
  return ravel(clampedTo(focus.element, own), own);
}

}  // namespace ulp::ui
