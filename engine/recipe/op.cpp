#include "engine/recipe/op.hpp"

#include <functional>

#include "engine/recipe/toml.hpp"

namespace ulp {
namespace {

constexpr Names<Role, 7> roleNames{"role",
                                   {"values", "mask", "indices", "labels", "per_axis", "positions", "probabilities"}};
constexpr Names<AxisUse, 3> axisUseNames{"use of axes", {"none", "one", "any"}};

/// Names go into formulas, scripts and file names.
std::string checkedName(const std::string& name) {
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Error("'{}' is not a name; use small letters, digits and _, and start with a letter", excerpt(name));
  }
  return name;
}

std::map<std::string, Syntax> formulasOf(const toml::table& file, std::string_view key) {
  std::map<std::string, Syntax> formulas;
  for (const auto& [name, text] : tableAt(file, key))
    formulas.emplace(name.str(), parseExpression(valueOf<std::string>(text, key)));
  return formulas;
}

std::map<std::string, std::string> textsAt(const toml::table& table, std::string_view key) {
  std::map<std::string, std::string> texts;
  for (const auto& [name, text] : tableAt(table, key)) texts.emplace(name.str(), valueOf<std::string>(text, key));
  return texts;
}

Recipe::Kind kindOf(const std::string& name, bool isModel) {
  if (name == "stable") return Recipe::Kind::Stable;
  if (isModel) return Recipe::Kind::Model;
  return name == "naive" ? Recipe::Kind::Textbook : Recipe::Kind::Variant;
}

bool isSet(std::span<const Statement> steps, const std::string& name) {
  return std::ranges::any_of(steps, [&](const Statement& step) { return step.sets(name); });
}

Recipe readRecipe(const toml::table& table) {
  withKeys(table, {"name", "summary", "steps", "sum", "compute", "gradients", "wraps_axes", "model", "usual",
                   "shortcut", "pictures"});
  Recipe recipe{checkedName(textAt(table, "name")), textAt(table, "summary"),
                std::string(trimmed(textAt(table, "steps")))};
  try {
    recipe.statements = parseRecipe(recipe.text);
  } catch (const Error& error) {
    throw Error("the steps of {}, {}", recipe.name, error.what());
  }
  if (table.contains("sum")) recipe.arithmetic.order = sumOrderNames.parse(textAt(table, "sum"));
  recipe.computesInStorage = textAt(table, "compute") == "storage";
  recipe.keepsGradientsWide = textAt(table, "gradients") == "compute";
  recipe.wrapsAxes = valueAt<bool>(table, "wraps_axes");
  recipe.kind = kindOf(recipe.name, valueAt<bool>(table, "model"));
  recipe.isUsual = valueAt<bool>(table, "usual");
  recipe.shortcut = textAt(table, "shortcut");
  for (const auto& [title, step] : tableAt(table, "pictures")) {
    const std::string& name = recipe.pictures[std::string(title.str())] = valueOf<std::string>(step, "pictures");
    if (!isSet(recipe.statements, name)) throw Error("{} has no step '{}' to picture", recipe.name, excerpt(name));
  }
  return recipe;
}

Witness readWitness(const toml::table& table, const Recipe& stable) {
  withKeys(table, {"steps", "kept", "kept_alike", "summed_in_storage", "loses"});
  Witness witness{stable, listAt<std::string>(table, "kept"), listAt<std::string>(table, "kept_alike"),
                  listAt<std::string>(table, "summed_in_storage")};
  witness.kept.insert(witness.kept.end(), witness.alike.begin(), witness.alike.end());
  if (table.contains("steps"))
    witness.recipe = readRecipe(toml::table{{"name", "witness"}, {"steps", textAt(table, "steps")}});
  witness.loses = textsAt(table, "loses");
  for (const std::string& name : witness.kept) {
    if (!isSet(witness.recipe.statements, name)) throw Error("the witness has no step '{}' to keep", excerpt(name));
  }
  return witness;
}

TorchForm readTorchForm(const toml::table& table, const Op& op) {
  withKeys(table, {"operators", "inputs", "set", "when", "axis", "trailing", "formula", "outputs"});
  TorchForm form{listAt<std::string>(table, "operators"),
                 textsAt(table, "inputs"),
                 textsAt(table, "set"),
                 textsAt(table, "when"),
                 textAt(table, "axis", "-1"),
                 textAt(table, "trailing"),
                 textAt(table, "formula"),
                 listAt<std::string>(table, "outputs")};
  if (form.inputs.empty()) form.inputs[op.inputs[0].name] = "self";
  if (form.outputs.empty()) form.outputs = {"y"};
  for (const auto& [input, argument] : form.inputs) {
    if (input != seedName && !op.takes(input)) throw Error("[[aten]] names '{}', which is no input", excerpt(input));
  }
  for (const auto& [parameter, pattern] : form.parameters) {
    if (!op.has(parameter)) throw Error("[[aten]] sets '{}', which is no parameter", excerpt(parameter));
  }
  return form;
}

}  // namespace

Op readOp(const std::string& name, std::string_view text) {
  const toml::table file = parseToml(text);
  withKeys(file, {"summary", "axes",         "reduces", "inputs",  "parameters",     "checks",  "floor",   "disputed",
                  "recipe",  "result_dtype", "open",    "pytorch", "masked",         "witness", "outputs", "edges",
                  "exact",   "neutral",      "group",   "hunt",    "minus_infinity", "aten"});
  Op op{checkedName(name), textAt(file, "summary"), axisUseNames.parse(textAt(file, "axes", "none")),
        valueAt<bool>(file, "reduces")};
  for (const toml::node& node : arrayAt(file, "inputs")) {
    const toml::table& input =
        withKeys(tableOf(node, "inputs"), {"name", "role", "optional", "shape", "by_name", "inner_axis"});
    op.inputs.push_back({checkedName(textAt(input, "name")), roleNames.parse(textAt(input, "role", "values")),
                         valueAt<bool>(input, "optional"), textAt(input, "shape"),
                         valueAt<int64_t>(input, "inner_axis", -1), valueAt<bool>(input, "by_name")});
  }
  if (op.inputs.empty()) op.inputs.push_back({"x"});
  if (op.inputs[0].optional || op.inputs[0].role != Role::Values)
    throw Error("the first input must hold values, and cannot be optional");
  for (const toml::node& node : arrayAt(file, "parameters")) {
    const toml::table& parameter = withKeys(tableOf(node, "parameters"), {"name", "default", "choices"});
    const auto number = parameter["default"].value<double>();
    op.parameters.push_back({checkedName(textAt(parameter, "name")),
                             number ? fmt::format("{}", *number) : textAt(parameter, "default"),
                             listAt<std::string>(parameter, "choices")});
  }
  for (const toml::node& node : arrayAt(file, "outputs")) {
    const toml::table& output = withKeys(tableOf(node, "outputs"), {"name", "axis"});
    op.statistics.push_back({checkedName(textAt(output, "name")), valueAt<int64_t>(output, "axis", -1)});
  }
  op.group = textAt(file, "group", "Your own");
  op.huntShapes = formulasOf(file, "hunt");
  op.meetsMinusInfinity = valueAt<bool>(file, "minus_infinity");
  op.resultDtype = textAt(file, "result_dtype");
  if (file.contains("neutral")) op.neutral = valueAt<double>(file, "neutral");
  op.isExact = valueAt<bool>(file, "exact");
  op.isOpen = valueAt<bool>(file, "open");
  op.maskedForm = textAt(file, "masked");
  op.pytorch = textAt(file, "pytorch");
  for (const toml::node& form : arrayAt(file, "aten"))
    op.torchForms.push_back(readTorchForm(tableOf(form, "aten"), op));
  op.edgeView = textAt(file, "edges");
  op.checks = parseRecipe(textAt(file, "checks"));
  op.floors = formulasOf(file, "floor");
  op.disputed = formulasOf(file, "disputed");
  for (const toml::node& recipe : arrayAt(file, "recipe")) op.recipes.push_back(readRecipe(tableOf(recipe, "recipe")));
  if (op.recipes.empty() || op.stable().kind != Recipe::Kind::Stable)
    throw Error("the first [[recipe]] must be named stable");
  op.witness = readWitness(tableAt(file, "witness"), op.stable());
  for (const Statistic& statistic : op.statistics) {
    for (const Recipe* recipe : {&op.stable(), &std::as_const(op).witness.recipe}) {
      if (!isSet(op.forwardSteps(*recipe), statistic.name))
        throw Error("the steps of {} do not set the output {}", recipe->name, statistic.name);
    }
  }
  return op;
}

std::span<const Statement> Op::forwardSteps(const Recipe& recipe) const {
  const std::vector<Statement>& steps = recipe.statements;
  const auto afterY =
      std::find_if(steps.rbegin(), steps.rend(), [](const Statement& step) { return step.sets("y"); }).base();
  const auto setsResult = [&](const Statement& step) {
    return std::ranges::any_of(step.targets, std::bind_front(&Op::isResult, this));
  };
  return {steps.begin(), afterY == steps.begin() ? afterY : std::find_if_not(afterY, steps.end(), setsResult)};
}

const Recipe& Op::recipe(std::string_view wanted) const {
  const auto found = std::ranges::find(recipes, lowerCase(wanted), &Recipe::name);
  if (found != recipes.end()) return *found;
  throw Error("{} has no recipe '{}'; choose from {}", name, excerpt(wanted),
              joined(recipes, ", ", [](const Recipe& other) { return other.name; }));
}

}  // namespace ulp
