#pragma once

#include <optional>

#include "engine/recipe/syntax.hpp"

namespace ulp {

/// An identity of resources/rewrites.toml.
struct Rewrite {
  std::string name;
  Syntax from;
  Syntax to;
};

const std::vector<Rewrite>& rewrites();

/// The steps with `rewrite` made wherever it fits; nothing if it fits nowhere.
std::optional<std::string> rewritten(const std::vector<Statement>& steps, const Rewrite& rewrite);

}  // namespace ulp
