#include "ui/models/edits.hpp"

#include <filesystem>

namespace ulp::ui {
namespace {

constexpr std::string_view maskedPrefix = "masked_";

}  // namespace

Experiment startingExperiment() {
  return {.inputs = {{"x", {Generator{Pattern::Normal, Shape{32, 96}, 0, 3, 1.5}}}, {"dy", {Generator{.seed = 1}}}},
          .runs = {{.recipe = "naive", .arithmetic = {DType::F16, DType::F16}},
                   {.arithmetic = {DType::F16}},
                   {.arithmetic = {DType::F16}, .backend = Backend::Vulkan}}};
}

void switchOp(Experiment& experiment, const std::string& name) {
  const Op& op = opNamed(name);
  // The first input carries over, whatever the two ops call it.
  if (auto first = experiment.inputs.extract(opNamed(experiment.op).inputs[0].name))
    experiment.inputs[op.inputs[0].name] = first.mapped();

  if (std::exchange(experiment.op, op.name) != op.name) {
    for (Run& run : experiment.runs) run.formula.clear();
  }
  std::erase_if(experiment.inputs, [&](const auto& input) { return input.first != "dy" && !op.takes(input.first); });
  supplyInputs(experiment);
  std::erase_if(experiment.parameters, [&](const auto& entry) { return !op.has(entry.first); });
  for (Run& run : experiment.runs) {
    if (std::ranges::count(op.recipes, run.recipe, &Recipe::name) == 0) run.recipe = op.stable().name;
  }
}

bool canMask(const Experiment& experiment) {
  return opNamed(experiment.op).takes("mask") || findOp(std::string(maskedPrefix) + experiment.op) != nullptr;
}

void useMask(Experiment& experiment, const std::optional<InputSpec>& mask) {
  const bool masked = experiment.op.starts_with(maskedPrefix);
  if (mask && !opNamed(experiment.op).takes("mask")) switchOp(experiment, std::string(maskedPrefix) + experiment.op);
  if (!mask && masked) switchOp(experiment, experiment.op.substr(maskedPrefix.size()));
  experiment.inputs.erase("mask");
  if (mask) experiment.inputs["mask"] = *mask;
}

bool isPainted(const Experiment& experiment) {
  const auto mask = experiment.inputs.find("mask");
  const auto* generator = mask == experiment.inputs.end() ? nullptr : std::get_if<Generator>(&mask->second.source);
  return generator != nullptr && generator->pattern == Pattern::Constant;
}

void setInput(Experiment& experiment, const std::string& name, const InputSpec& spec) {
  if (name == "mask") return useMask(experiment, spec);
  experiment.inputs[name] = spec;
  if (!spec.hasOwnDtype || name != opNamed(experiment.op).inputs[0].name) return;
  for (Run& run : experiment.runs) {
    if (run.isOutside() && !run.arithmetic.storage) continue;
    if (std::exchange(run.arithmetic.storage, spec.ownDtype()) != spec.ownDtype()) run.arithmetic.compute.reset();
  }
}

void setOutsideOutput(Experiment& experiment, const std::string& name, const InputSpec& spec) {
  std::vector<Run>& runs = experiment.runs;
  auto outside = std::ranges::find_if(runs, &Run::isOutside);
  if (outside == runs.end()) {
    // An open op is defined by the formula that the output is to be judged against.
    addRun(experiment, {.formula = opNamed(experiment.op).isOpen ? runs[0].formula : ""});
    std::rotate(runs.begin(), runs.end() - 1, runs.end());
    outside = runs.begin();
  }
  outside->brought[name] = spec;
}

void addRun(Experiment& experiment, const Run& run) {
  if (std::ssize(experiment.runs) == mostRuns) throw Error("there are {} runs already; remove one first", mostRuns);
  experiment.runs.push_back(run);
}

}  // namespace ulp::ui
