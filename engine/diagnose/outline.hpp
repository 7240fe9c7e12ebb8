#pragma once

#include "engine/diagnose/replay.hpp"

namespace ulp {

/// One operator or call in the text of a recipe.
struct Operation {
  Syntax syntax;     ///< without the guards that change nothing
  std::string name;  ///< if it is a whole step
  Expr value;
  std::vector<std::pair<std::string, Expr>> arguments;  ///< that are no constants, each with its text
  std::vector<size_t> operands;                         ///< the earlier operations among them
};

/// The operations behind the step that sets `name`, operands first, as far as `replay` needed them.
std::vector<Operation> outlineOf(const Program& program, const Replay& replay, const std::string& name);

}  // namespace ulp
