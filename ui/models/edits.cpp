#include "ui/models/edits.hpp"

namespace ulp::ui {
namespace {

/// Whatever their versions are.
bool areSame(const Foreign& a, const Foreign& b) {
  const auto* first = std::get_if<Foreign::Shader>(&a.code);
  const auto* second = std::get_if<Foreign::Shader>(&b.code);
  return first != nullptr && second != nullptr ? first->path == second->path : a.code == b.code;
}

/// The op of which `op` is the masked form.
std::optional<std::string> plainFormOf(const OpHandle& op) {
  for (const std::string& name : op.catalog().names()) {
    if (op.catalog().find(name)->maskedForm == op->name) return name;
  }
  return std::nullopt;
}

}  // namespace

Experiment startingExperiment() {
  return {.inputs = {{"x", {Generator{Pattern::Normal, Shape{32, 96}, 0, 3, 1.5}}}, {seedName, {Generator{.seed = 1}}}},
          .runs = {{.steps = "naive", .arithmetic = {DType::F16, DType::F16}},
                   {.arithmetic = {DType::F16}},
                   {.arithmetic = {DType::F16}, .subject = Computed{Backend::Vulkan}}}};
}

void switchOp(Experiment& experiment, const std::string& name) {
  const OpHandle chosen = experiment.op.sibling(name);
  const Op& op = *chosen;
  const bool isAnother = experiment.op->name != op.name;
  const bool keepsInputs = !isAnother && op.isOpen;
  // The first input carries over, whatever the two ops call it.
  if (const std::string first = firstInputOf(experiment); !keepsInputs && experiment.inputs.contains(first))
    experiment.inputs[op.inputs[0].name] = experiment.inputs.extract(first).mapped();

  experiment.op = chosen;
  if (isAnother) {
    for (Run& run : experiment.runs) run.steps = std::string(run.listed());
  }
  std::erase_if(experiment.inputs,
                [&](const auto& input) { return !keepsInputs && input.first != seedName && !op.takes(input.first); });
  supplyInputs(experiment);
  std::erase_if(experiment.parameters, [&](const auto& entry) { return !op.has(entry.first); });
  for (Run& run : experiment.runs) {
    if (!std::ranges::contains(op.recipes, run.listed(), &Recipe::name)) run.steps = op.stable().name;
  }
}

void setFunction(Experiment& experiment, const std::string& formula) {
  if (!experiment.op->isOpen) {
    switchOp(experiment, "custom");
    experiment.inputs.erase(seedName);  // or the verdict would be on the formula's gradient too
  }
  std::vector<Run> runs;
  for (Run run : experiment.runs) {
    const bool wasRewritten = run.steps != experiment.runs[0].steps;
    run.steps = Formula{formula};
    if (!wasRewritten || !std::ranges::contains(runs, run)) runs.push_back(run);
  }
  experiment.runs = runs;
}

void setSteps(Experiment& experiment, size_t run, const std::variant<std::string, Formula>& steps) {
  const auto before = std::exchange(experiment.runs.at(run).steps, steps);
  for (Run& other : experiment.runs) {
    if (experiment.op->isOpen && run == 0 && other.steps == before) other.steps = steps;
  }
}

bool canMask(const Experiment& experiment) {
  return experiment.op->takes("mask") || !experiment.op->maskedForm.empty();
}

void useMask(Experiment& experiment, const std::optional<InputSpec>& mask) {
  if (mask && !experiment.op->takes("mask")) switchOp(experiment, experiment.op->maskedForm);
  if (const auto plain = mask ? std::nullopt : plainFormOf(experiment.op)) switchOp(experiment, *plain);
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
  if (!spec.hasOwnDtype || name != firstInputOf(experiment)) return;
  for (Run& run : experiment.runs) {
    if (run.recorded() != nullptr && !run.arithmetic.storage) continue;
    if (std::exchange(run.arithmetic.storage, spec.ownDtype()) != spec.ownDtype()) run.arithmetic.compute.reset();
  }
}

void setOutsideOutput(Experiment& experiment, const std::string& name, const InputSpec& spec) {
  std::vector<Run>& runs = experiment.runs;
  auto outside = std::ranges::find_if(runs, &Run::recorded);
  if (outside == runs.end()) {
    // An open op is defined by the formula that the output is to be judged against.
    addRun(experiment, {experiment.op->isOpen ? runs[0].steps : Run().steps, {}, Recorded()});
    std::rotate(runs.begin(), runs.end() - 1, runs.end());
    outside = runs.begin();
  }
  std::get<Recorded>(outside->subject).outputs[name] = spec;
}

void addOwnCode(Experiment& experiment, const Foreign& code) {
  std::vector<Run>& runs = experiment.runs;
  trustCode(experiment, code);
  if (std::ranges::any_of(runs,
                          [&](const Run& run) { return run.foreign() != nullptr && areSame(*run.foreign(), code); }))
    return;
  addRun(experiment, {experiment.op->isOpen ? runs[0].steps : Run().steps, {defaultStorage(experiment)}, code});
  std::rotate(runs.begin(), runs.end() - 1, runs.end());
}

void trustCode(Experiment& experiment, const Foreign& code) {
  for (Run& run : experiment.runs) {
    if (run.foreign() != nullptr && areSame(*run.foreign(), code)) trust(run);
  }
}

void addRun(Experiment& experiment, const Run& run) {
  if (std::ssize(experiment.runs) == mostRuns) throw Error("there are {} runs already; remove one first", mostRuns);
  experiment.runs.emplace_back(run).name.clear();
}

}  // namespace ulp::ui
