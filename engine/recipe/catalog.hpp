#pragma once

#include <map>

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

  [[nodiscard]] bool isModel() const { return summary.starts_with("Model of"); }
};

/// One file of resources/ops.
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

  [[nodiscard]] const Recipe& recipe(std::string_view wanted) const;
  [[nodiscard]] const Recipe& stable() const { return recipes.front(); }
};

std::vector<std::string> opNames();

/// Null if there is none.
const Op* findOp(std::string_view name);
const Op& opNamed(std::string_view name);

}  // namespace ulp
