#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tensor/error.hpp"

namespace ulp {

struct Syntax {
  enum class Kind : uint8_t {
    Number,
    Name,
    Text,
    Operator,  ///< `text` applied to one or two children
    Call,      ///< `text` is the callee
    Keyword,   ///< an argument `text`=child
    Tuple,
    Subscript,    ///< the tensor, then one child for each axis
    Span,         ///< start:stop:step
    Conditional,  ///< value, condition, alternative
    Lambda,       ///< the parameters, then the body
  };
  Kind kind = Kind::Name;
  std::string text;
  std::vector<Syntax> children;
  int line = 0;
  int column = 0;
  int depth = 0;
};

struct Statement {
  std::vector<std::string> targets;  ///< none for an `assert`, whose value is (condition, message)
  std::string dtype;                 ///< of `name: dtype = ...`
  Syntax value;
  std::string source;

  [[nodiscard]] bool sets(std::string_view name) const { return std::ranges::contains(targets, name); }
};

/// An Error whose message already says where.
class FormulaError : public Error {
 public:
  FormulaError(const Syntax& at, std::string_view cause) : Error("line {}, column {}: {}", at.line, at.column, cause) {}
};

/// Whether a formula could use `word` as the name of a value.
bool isName(std::string_view word);

/// Statements are parted by newlines or semicolons.
std::vector<Statement> parseRecipe(std::string_view text);
Syntax parseExpression(std::string_view text);

/// A text that parses to the same expression.
std::string textOf(const Syntax& syntax);

}  // namespace ulp
