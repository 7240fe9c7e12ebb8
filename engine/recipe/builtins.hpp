#pragma once

#include "engine/recipe/value.hpp"

namespace ulp {

/// A function of the recipe language that cannot be written in it. The others are in resources/prelude.recipe.
struct Builtin {
  std::vector<std::string_view> parameters;
  size_t required;
  Function call;
};

const std::map<std::string_view, Builtin>& builtins();

/// An operator such as `+` or `not` on one or two values.
Value applyOperator(std::string_view symbol, const Values& operands, const Context& context);

}  // namespace ulp
