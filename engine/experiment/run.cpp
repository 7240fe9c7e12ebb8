#include "engine/experiment/run.hpp"

#include <filesystem>

namespace ulp {

std::string Foreign::label() const {
  if (const auto* shader = std::get_if<Shader>(&code))
    return "the shader " + std::filesystem::path(shader->path).filename().string();
  const auto* command = std::get_if<Command>(&code);
  return command != nullptr ? fmt::format("the command `{}`", command->line) : "your function";
}

RunSettings RunSettings::of(const Run& run) {
  RunSettings settings{run.listed(), {}, run.arithmetic};
  if (run.formula() != nullptr) settings.formula = run.formula()->text;
  if (run.computed() != nullptr) settings.computed = *run.computed();
  if (run.recorded() != nullptr) settings.recorded = *run.recorded();
  if (run.foreign() != nullptr) {
    settings.foreign = *run.foreign();
    settings.computed.vulkan.device = run.foreign()->device;
  }
  settings.name = run.name;
  return settings;
}

Run RunSettings::run() const {
  Run run{recipe, arithmetic, computed, name};
  if (formula) run.steps = Formula{*formula, recipe};
  if (foreign) std::get<Foreign>(run.subject = *foreign).device = computed.vulkan.device;
  if (!recorded.outputs.empty()) run.subject = recorded;
  return run;
}

Recipe recipeOf(const Op& op, const Run& run) {
  const Formula* formula = run.formula();
  if (formula == nullptr) return op.recipe(run.listed());
  return {"formula", "", formula->text, parseRecipe(formula->text), Recipe::Kind::Formula};
}

}  // namespace ulp
