#include "engine/diagnose/suspects.hpp"

#include "engine/recipe/toml.hpp"
#include "engine/tensor/embedded.hpp"

namespace ulp {
namespace {

/// What each $name in a fault's texts stands for.
using Bindings = std::vector<std::pair<std::string, std::string>>;

std::vector<Bindings> combinationsOf(const toml::table& each, const Bindings& fixed) {
  std::vector<Bindings> all{{}};
  for (const auto& [name, ignored] : each) {
    std::vector<Bindings> longer;
    for (const Bindings& start : all) {
      for (const std::string& value : listAt<std::string>(each, name.str()))
        longer.emplace_back(start).emplace_back(name.str(), value);
    }
    all = std::move(longer);
  }
  for (Bindings& bindings : all) bindings.insert(bindings.end(), fixed.begin(), fixed.end());
  return all;
}

std::string filledIn(std::string text, const Bindings& bindings) {
  for (const auto& [name, value] : bindings) text = replaced(text, fmt::format("${}", name), value);
  return std::string(trimmed(text));
}

Suspect planted(const toml::table& fault, const Bindings& bindings, const Recipe& base, const Problem& problem,
                DType storage) {
  const auto text = [&](std::string_view key) { return filledIn(textAt(fault, key), bindings); };
  Suspect suspect{text("name"),
                  text("detail"),
                  plainRun(problem, base.name, storage),
                  base.name,
                  !valueAt<bool>(fault, "of_precision"),
                  valueAt<bool>(fault, "noisy"),
                  valueAt<bool>(fault, "unwritten"),
                  fault.contains("fitted")};
  Arithmetic& arithmetic = suspect.run.arithmetic;
  arithmetic.compute = floatNames.find(text("compute"));
  arithmetic.accumulate = floatNames.find(text("accumulate"));
  arithmetic.order = sumOrderNames.find(text("sum"));
  arithmetic.rounding = roundingNames.find(text("round")).value_or(Rounding::Nearest);
  if (fault.contains("tensor_core")) arithmetic.tensorCore = TensorCore::parse(text("tensor_core"));
  arithmetic.flushToZero = valueAt<bool>(fault, "flush_to_zero");

  std::vector<std::string> lines{text("before")};
  for (const auto& [name, tensor] : problem.inputs) {
    if (name != seedName && isFloatInput(problem, name))
      lines.push_back(filledIn(text("each_input"), {{"input", name}}));
  }
  // The recipe's own backward steps would know nothing of the fault.
  lines.push_back(fault.contains("steps") ? text("steps")
                                          : joined(problem.op->forwardSteps(base), "\n",
                                                   [](const Statement& step) { return step.source; }));
  lines.push_back(text("after"));
  std::erase(lines, "");
  if (lines.size() > 1 || fault.contains("steps")) suspect.run.steps = Formula{joined(lines, "\n"), base.name};
  return suspect;
}

void addRecipe(std::vector<Suspect>& suspects, const Recipe& recipe, DType storage) {
  const bool textbook = recipe.kind == Recipe::Kind::Textbook;
  std::string detail = recipe.summary;
  if (!detail.empty()) detail[0] = lowerCase(detail)[0];
  suspects.push_back({recipe.name, detail, {recipe.name, {storage}}, "", false, textbook});
  if (textbook)
    suspects.push_back({recipe.name, detail, {recipe.name, {storage, {}, {}, SumOrder::Sequential}}, "", false, true});
  if (isNarrow(storage) && recipe.kind != Recipe::Kind::Model && (textbook || !recipe.isUsual))
    suspects.push_back(
        {recipe.name, fmt::format("{}, all in {}", detail, nameOf(storage)), {recipe.name, {storage, storage}}});
}

}  // namespace

Run plainRun(const Problem& problem, const std::string& base, DType storage) {
  if (problem.ownDefinition) return {Formula{problem.ownDefinition->text}, {storage}};
  return {base, {storage}};
}

std::vector<Suspect> suspectsFor(const Problem& problem, DType storage, double multiple) {
  static const toml::table file = parseToml(embeddedText("resources/faults.toml"));
  const Op& op = *problem.op;
  std::vector<const Recipe*> bases;
  for (const Recipe& recipe : op.recipes) {
    if (recipe.isUsual) bases.push_back(&recipe);
  }
  if (bases.empty()) bases.push_back(&problem.definition());

  std::vector<Suspect> suspects;
  for (const Recipe& recipe : op.recipes) {
    if (recipe.kind == Recipe::Kind::Textbook) addRecipe(suspects, recipe, storage);
  }
  for (const toml::node& node : arrayAt(file, "fault")) {
    const toml::table& fault = tableOf(node, "fault");
    if (fault.contains("ops") && !std::ranges::contains(listAt<std::string>(fault, "ops"), op.name)) continue;
    if (valueAt<bool>(fault, "needs_axes") && op.axes == AxisUse::None) continue;
    const Bindings fixed{{"x", op.inputs[0].name},
                         {"fitted", fmt::format("{:.2g}", valueAt<double>(fault, "fitted") * multiple)}};
    for (const Recipe* base : std::span(bases).first(fault.contains("steps") ? 1 : bases.size())) {
      for (const Bindings& bindings : combinationsOf(tableAt(fault, "each"), fixed))
        suspects.push_back(planted(fault, bindings, *base, problem, storage));
    }
  }
  for (const Recipe& recipe : op.recipes) {
    if (recipe.kind == Recipe::Kind::Variant || recipe.kind == Recipe::Kind::Model)
      addRecipe(suspects, recipe, storage);
  }
  return suspects;
}

std::vector<Rival> rivalsOf(const Setting& setting, size_t output) {
  const DType storage = setting.reference.storage();
  const std::vector<Suspect> suspects = suspectsFor(setting.problem, storage);
  std::vector<Rival> rivals;
  for (size_t number = 0; number < suspects.size(); ++number) {
    const Suspect& suspect = suspects[number];
    // Without rounding, one base recipe and one arithmetic are as good as another.
    const auto isTwin = [&](const Rival& rival) {
      const Suspect& other = suspects[rival.number];
      return other.detail == suspect.detail && (other.base != suspect.base || other.run.steps == suspect.run.steps);
    };
    if (!suspect.isLogic || suspect.unwritten || std::ranges::any_of(rivals, isTwin)) continue;
    rivals.push_back({number, suspect.isFitted, [=, &problem = setting.problem] {
                        return compile(problem, recipeOf(*problem.op, suspect.run), settle({}, {}, storage),
                                       Purpose::Reference)
                            .valueOf(output);
                      }});
  }
  return rivals;
}

}  // namespace ulp
