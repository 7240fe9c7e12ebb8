#include "engine/experiment/run.hpp"

namespace ulp {

RunSettings RunSettings::of(const Run& run) {
  RunSettings settings{run.listed(), {}, run.arithmetic};
  if (run.formula() != nullptr) settings.formula = run.formula()->text;
  if (run.computed() != nullptr) settings.computed = *run.computed();
  if (run.recorded() != nullptr) settings.recorded = *run.recorded();
  settings.name = run.name;
  return settings;
}

Run RunSettings::run() const {
  Run run{recipe, arithmetic, computed, name};
  if (formula) run.steps = Formula{*formula, recipe};
  if (!recorded.outputs.empty()) run.subject = recorded;
  return run;
}

Recipe recipeOf(const Op& op, const Run& run) {
  const Formula* formula = run.formula();
  if (formula == nullptr) return op.recipe(run.listed());
  return {"formula", "", formula->text, parseRecipe(formula->text), Recipe::Kind::Formula};
}

}  // namespace ulp
