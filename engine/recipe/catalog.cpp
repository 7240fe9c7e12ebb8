#include "engine/recipe/catalog.hpp"

#include <toml++/toml.h>

#include <filesystem>

#include "engine/tensor/embedded.hpp"

namespace ulp {
namespace {

constexpr Names<Role, 5> roleNames{"role", {"values", "mask", "indices", "labels", "per_axis"}};
constexpr Names<AxisUse, 3> axisUseNames{"use of axes", {"none", "one", "any"}};

std::string textOf(const toml::table& table, std::string_view key, const char* fallback = "") {
  return table[key].value_or(std::string(fallback));
}

std::vector<toml::table> tablesOf(const toml::table& file, std::string_view key) {
  std::vector<toml::table> tables;
  if (const toml::array* array = file[key].as_array()) {
    for (const toml::node& entry : *array) tables.push_back(*entry.as_table());
  }
  return tables;
}

std::map<std::string, Syntax> formulasOf(const toml::table& file, std::string_view key) {
  std::map<std::string, Syntax> formulas;
  if (const toml::table* table = file[key].as_table()) {
    for (const auto& [name, text] : *table) formulas.emplace(name.str(), parseExpression(text.value_or("")));
  }
  return formulas;
}

Recipe readRecipe(const toml::table& table) {
  Recipe recipe{textOf(table, "name"), textOf(table, "summary"), std::string(trimmed(textOf(table, "steps")))};
  recipe.statements = parseRecipe(recipe.text);
  if (table.contains("sum")) recipe.arithmetic.order = sumOrderNames.parse(textOf(table, "sum"));
  recipe.computesInStorage = textOf(table, "compute") == "storage";
  recipe.keepsGradientsWide = textOf(table, "gradients") == "compute";
  recipe.wrapsAxes = table["wraps_axes"].value_or(false);
  return recipe;
}

Op readOp(const EmbeddedFile& source) {
  const toml::table file = toml::parse(source.text, source.path);
  Op op{std::filesystem::path(source.path).stem(), textOf(file, "summary"),
        axisUseNames.parse(textOf(file, "axes", "none")), file["reduces"].value_or(false)};
  for (const toml::table& input : tablesOf(file, "inputs")) {
    op.inputs.push_back({textOf(input, "name"), roleNames.parse(textOf(input, "role", "values")),
                         input["optional"].value_or(false), textOf(input, "shape")});
  }
  if (op.inputs.empty()) op.inputs.push_back({"x"});
  for (const toml::table& parameter : tablesOf(file, "parameters")) {
    op.parameters.push_back({textOf(parameter, "name"), textOf(parameter, "default")});
  }
  op.resultDtype = textOf(file, "result_dtype");
  op.checks = parseRecipe(textOf(file, "checks"));
  op.floors = formulasOf(file, "floor");
  op.disputed = formulasOf(file, "disputed");
  for (const toml::table& recipe : tablesOf(file, "recipe")) op.recipes.push_back(readRecipe(recipe));
  return op;
}

const std::vector<Op>& catalog() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all;
    for (const EmbeddedFile& file : embeddedFiles()) {
      if (file.path.starts_with("resources/ops/")) all.push_back(readOp(file));
    }
    return all;
  }();
  return ops;
}

}  // namespace

const Recipe& Op::recipe(std::string_view wanted) const {
  const auto found = std::ranges::find(recipes, lowerCase(wanted), &Recipe::name);
  if (found != recipes.end()) return *found;
  throw Error("{} has no recipe '{}'; choose from {}", name, excerpt(wanted),
              joined(recipes, ", ", [](const Recipe& other) { return other.name; }));
}

std::vector<std::string> opNames() {
  std::vector<std::string> names;
  for (const Op& op : catalog()) names.push_back(op.name);
  return names;
}

const Op* findOp(std::string_view name) {
  const auto found = std::ranges::find(catalog(), name, &Op::name);
  return found == catalog().end() ? nullptr : &*found;
}

const Op& opNamed(std::string_view name) {
  if (const Op* op = findOp(lowerCase(name))) return *op;
  throw Error("unknown op '{}'; choose from {}", excerpt(name), joined(opNames()));
}

}  // namespace ulp
