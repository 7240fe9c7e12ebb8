#pragma once

#include <filesystem>
#include <map>
#include <span>

#include "engine/graph/arithmetic.hpp"
#include "engine/recipe/syntax.hpp"

namespace ulp {

/// What an input holds, and so how it is typed and shaped.
enum class Role : uint8_t {
  Values,
  Mask,
  Indices,
  Labels,   ///< class numbers without the class axis, or probabilities shaped like the first input
  PerAxis,  ///< values in the shape of the op's axes
};

enum class AxisUse : uint8_t { None, One, Any };

struct InputInfo {
  std::string name;
  Role role = Role::Values;
  bool optional = false;
  std::string shape;  ///< a formula for the shape that a generator takes by default
};

struct ParameterInfo {
  std::string name;
  std::string fallback;  ///< a formula
};

struct Recipe {
  std::string name;
  std::string summary;
  std::string text;
  std::vector<Statement> statements;
  Arithmetic arithmetic;  ///< what it fixes, unless the run says otherwise
  bool computesInStorage = false;
  bool keepsGradientsWide = false;  ///< in the compute dtype
  bool wrapsAxes = false;           ///< modulo the rank

  bool isModel = false;  ///< of a library
  bool isUsual = false;  ///< kernels are commonly written this way, so known faults are planted in it

  /// Up to the last that sets y. The rest are the backward steps.
  [[nodiscard]] std::span<const Statement> forwardSteps() const;
};

/// One op file.
struct Op {
  std::string name;
  std::string summary;
  AxisUse axes = AxisUse::None;
  bool reduces = false;
  std::vector<InputInfo> inputs;
  std::vector<ParameterInfo> parameters;
  std::vector<Statement> checks;           ///< run before every recipe
  std::map<std::string, Syntax> floors;    ///< by output: the magnitude whose budget is its floor
  std::map<std::string, Syntax> disputed;  ///< by output: true where the op has no agreed value
  std::vector<Recipe> recipes;             ///< `stable` first
  std::string resultDtype;  ///< the parameter that names the dtype of y, if that is not the storage dtype

  bool isOpen = false;  ///< it stands for no function of its own: each run's formula is that run's reference too
  std::string pytorch;  ///< the same function as a Python expression, for reproducers
  std::string ownText;  ///< the file, if it is the user's

  [[nodiscard]] bool takes(std::string_view input) const {
    return std::ranges::count(inputs, input, &InputInfo::name) > 0;
  }
  [[nodiscard]] bool has(std::string_view parameter) const {
    return std::ranges::count(parameters, parameter, &ParameterInfo::name) > 0;
  }
  [[nodiscard]] const Recipe& recipe(std::string_view wanted) const;
  [[nodiscard]] const Recipe& stable() const { return recipes.front(); }
};

std::vector<std::string> opNames();

/// Null if there is none.
const Op* findOp(std::string_view name);
const Op& opNamed(std::string_view name);

/// Adds one of the user's own ops, in place of an earlier one of that name. Built-in names are refused.
void addOp(const std::string& name, const std::string& text);

/// $ULPSCOPE_OPS, or else ulpscope/ops in the user's configuration folder.
std::filesystem::path opFolder();

/// Adds every op file there, and returns one line for each that it could not.
std::vector<std::string> loadOpFolder();

}  // namespace ulp
