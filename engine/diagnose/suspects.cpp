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

/// The recipe's forward steps with the fault's changes to them; nothing if they lack what it would change.
std::optional<std::string> changedSteps(const toml::table& fault, const Bindings& bindings, const Op& op,
                                        const Recipe& base) {
  const auto text = [&](std::string_view key) { return filledIn(textAt(fault, key), bindings); };
  std::string steps =
      fault.contains("steps") ? text("steps") : joined(op.forwardSteps(base), "\n", [&](const Statement& step) {
        return step.sets(filledIn("$step", bindings)) ? step.source + "\n" + text("after_one_step") : step.source;
      });
  if (!fault.contains("replace")) return steps;
  return steps.contains(text("replace")) ? std::optional(replaced(steps, text("replace"), text("with"))) : std::nullopt;
}

std::optional<Suspect> planted(const toml::table& fault, const Bindings& bindings, const Recipe& base,
                               const Problem& problem, DType storage, double multiple = 1) {
  const double size = valueAt<double>(fault, "fitted") * multiple;
  const auto text = [&](std::string_view key) {
    return replaced(filledIn(textAt(fault, key), bindings), "$fitted",
                    key == "detail" ? fmt::format("{:.2g}", size) : fmt::format("{:.5g}", size));
  };
  const auto steps = changedSteps(fault, bindings, *problem.op, base);
  if (!steps) return std::nullopt;
  Suspect suspect{.name = text("name"),
                  .detail = replaced(text("detail"), "+ -", "- "),
                  .run = plainRun(problem, base.name, storage),
                  .base = base.name,
                  .isLogic = !valueAt<bool>(fault, "of_precision"),
                  .noisy = valueAt<bool>(fault, "noisy"),
                  .unwritten = valueAt<bool>(fault, "unwritten"),
                  .makesSpecials = valueAt<bool>(fault, "makes_specials"),
                  .misreads = fault.contains("misread"),
                  .onlyWhenWrong = valueAt<bool>(fault, "only_when_wrong")};
  if (fault.contains("fitted"))
    suspect.resized = [=, &fault, &base, &problem](double other) {
      return *planted(fault, bindings, base, problem, storage, other);
    };
  Arithmetic& arithmetic = suspect.run.arithmetic;
  arithmetic.compute = floatNames.find(text("compute"));
  arithmetic.accumulate = floatNames.find(text("accumulate"));
  arithmetic.order = sumOrderNames.find(text("sum"));
  arithmetic.rounding = roundingNames.find(text("round")).value_or(Rounding::Nearest);
  if (fault.contains("tensor_core")) arithmetic.tensorCore = TensorCore::parse(text("tensor_core"));
  arithmetic.flushToZero = valueAt<bool>(fault, "flush_to_zero");

  std::vector<std::string> before{text("before")};
  std::vector<std::string> after{text("after")};
  const std::string misread = filledIn("$input", bindings);
  if (fault.contains("misread")) (misread == seedName ? after : before).push_back(misread + " = " + text("misread"));
  for (const auto& [name, tensor] : problem.inputs) {
    if (name == seedName || !isFloatInput(problem, name)) continue;
    before.push_back(filledIn(text("each_input"), {{"input", name}}));
    // A kernel does not know that it misreads, so it does not put the gradient back in order.
    if (fault.contains("misread") && problem.inputs.contains(seedName))
      after.push_back(fmt::format("d{0} = grad(y, {0}, dy)", name));
  }
  // The recipe's own backward steps would know nothing of the fault, so there are none unless it brings some.
  std::vector<std::string> lines = before;
  lines.push_back(replaced(*steps, "$fitted", fmt::format("{:.5g}", size)));
  lines.append_range(after);
  std::erase(lines, "");
  if (lines.size() > 1 || fault.contains("steps") || fault.contains("replace") || fault.contains("after_one_step"))
    suspect.run.steps = Formula{joined(lines, "\n"), base.name};
  return suspect;
}

/// What `$input` or `$step` may stand for, if the fault uses one.
std::vector<Bindings> targetsOf(const toml::table& fault, const Problem& problem, const Recipe& base) {
  std::vector<Bindings> targets;
  if (fault.contains("misread")) {
    for (const auto& [name, tensor] : problem.inputs) {
      if (tensor.size() > 1) targets.push_back({{"input", name}});
    }
  } else if (fault.contains("after_one_step")) {
    for (const Statement& step : problem.op->forwardSteps(base)) {
      if (step.targets.size() == 1 && step.value.kind != Syntax::Kind::Lambda && !problem.op->isResult(step.targets[0]))
        targets.push_back({{"step", step.targets[0]}});
    }
  } else {
    targets.emplace_back();
  }
  return targets;
}

bool applies(const toml::table& fault, const Problem& problem) {
  const auto isGiven = [&](const std::string& input) { return problem.inputs.contains(input); };
  return (!fault.contains("ops") || std::ranges::contains(listAt<std::string>(fault, "ops"), problem.op->name)) &&
         (!valueAt<bool>(fault, "needs_axes") || problem.op->axes != AxisUse::None) &&
         std::ranges::all_of(listAt<std::string>(fault, "needs"), isGiven);
}

void addRecipe(std::vector<Suspect>& suspects, const Recipe& recipe, DType storage) {
  const bool textbook = recipe.kind == Recipe::Kind::Textbook;
  const auto add = [&](const Arithmetic& arithmetic, bool noisy) {
    suspects.push_back({.name = recipe.name, .run = {recipe.name, arithmetic}, .noisy = noisy, .makesSpecials = true});
  };
  add({storage}, textbook);
  if (textbook) add({storage, {}, {}, SumOrder::Sequential}, true);
}

}  // namespace

Run plainRun(const Problem& problem, const std::string& base, DType storage) {
  if (problem.ownDefinition) return {Formula{problem.ownDefinition->text}, {storage}};
  return {base, {storage}};
}

std::vector<Suspect> suspectsFor(const Problem& problem, DType storage) {
  static const toml::table file = parseToml(embeddedText("resources/faults.toml"));
  const Op& op = *problem.op;
  std::vector<const Recipe*> bases;
  for (const Recipe& recipe : op.recipes) {
    if (recipe.isUsual) bases.push_back(&recipe);
  }
  if (bases.empty()) bases.push_back(&problem.definition());

  Bindings shared;
  for (const auto& [name, steps] : tableAt(file, "shared"))
    shared.emplace_back(name.str(), trimmed(valueOf<std::string>(steps, "shared")));

  std::vector<Suspect> suspects;
  for (const Recipe& recipe : op.recipes) {
    if (recipe.kind == Recipe::Kind::Textbook) addRecipe(suspects, recipe, storage);
  }
  size_t number = 0;
  for (const toml::node& node : arrayAt(file, "fault")) {
    ++number;
    const toml::table& fault = tableOf(node, "fault");
    if (!applies(fault, problem)) continue;
    for (const Recipe* base : std::span(bases).first(fault.contains("steps") ? 1 : bases.size())) {
      size_t variant = 0;
      for (const Bindings& target : targetsOf(fault, problem, *base)) {
        for (Bindings bindings : combinationsOf(tableAt(fault, "each"), target)) {
          bindings.insert_range(bindings.begin(), shared);
          bindings.emplace_back("x", op.inputs[0].name);
          ++variant;
          if (auto suspect = planted(fault, bindings, *base, problem, storage))
            suspects.emplace_back(*std::move(suspect)).variant = {number, variant};
        }
      }
    }
  }
  for (const Recipe& recipe : op.recipes) {
    if (recipe.kind == Recipe::Kind::Variant || recipe.kind == Recipe::Kind::Model)
      addRecipe(suspects, recipe, storage);
  }
  for (const Recipe& recipe : op.recipes) {
    if (isNarrow(storage) &&
        (recipe.kind == Recipe::Kind::Textbook || (recipe.kind != Recipe::Kind::Model && !recipe.isUsual)))
      suspects.push_back({.name = recipe.name, .run = {recipe.name, {storage, storage}}, .makesSpecials = true});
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
    if (!suspect.isLogic || suspect.onlyWhenWrong || suspect.unwritten || std::ranges::any_of(rivals, isTwin)) continue;
    rivals.push_back({number, suspect.resized != nullptr, [=, &problem = setting.problem] {
                        return compile(problem, recipeOf(*problem.op, suspect.run), settle({}, {}, storage),
                                       Purpose::Reference)
                            .valueOf(output);
                      }});
  }
  return rivals;
}

}  // namespace ulp
