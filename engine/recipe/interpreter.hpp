#pragma once

#include <set>

#include "engine/graph/gradient.hpp"
#include "engine/recipe/catalog.hpp"
#include "engine/recipe/value.hpp"

namespace ulp {

/// Which step of a recipe each node belongs to.
class StepLabels {
 public:
  using Label = StepLabel;

  /// Labels what `value` needs and no earlier step has claimed.
  void claim(const Expr& value, const Label& label);

  void name(const Expr& value, const std::string& name);

  /// Keeps what a part of a step's text came to.
  void note(const Syntax& syntax, const Value& value);

  int nextCall() { return ++calls_; }

  /// Labels each derived gradient with the step that it comes from.
  GradientListener listener();

  [[nodiscard]] const Label* labelOf(const Node* node) const;
  [[nodiscard]] std::string nameOf(const Node* node) const;
  /// Null if there is none. A name that is set twice gives its first value.
  [[nodiscard]] Expr valueNamed(const std::string& name) const;
  /// The tensors that a part of the text gave: several for a tuple, and none if it was never reached.
  [[nodiscard]] Exprs valuesOf(const Syntax& syntax) const;
  /// Steps that were built later have higher numbers.
  [[nodiscard]] size_t turnOf(const Label& label) const;

 private:
  NodeMap<Label> labels_;
  NodeMap<std::string> names_;
  std::map<std::string, Expr> values_;
  std::unordered_map<const Syntax*, Exprs> notes_;
  Exprs alive_;  // a freed node's address could come back as another's
  std::vector<Label> turns_;
  int calls_ = 0;
};

/// Everything that a formula can call, sorted.
std::set<std::string> functionNames();

/// Builds the graph of one expression.
Value interpret(const Syntax& syntax, const Scope& scope, const Context& context);

/// A parameter's value from its text: a choice, a dtype, None, a number or a tuple of numbers.
Value parameterFrom(const ParameterInfo& parameter, const std::string& text, const Scope& scope,
                    const Context& context);

/// Runs the op's checks, and adds the names that they set to `scope`.
void runChecks(const Op& op, Scope& scope, const Context& context);

/// `given` with every absent optional input as None, and every absent parameter at its default.
Scope completeArguments(const Op& op, Scope given, const Context& context);

struct Results {
  Expr y;            ///< it carries the recipe's backward steps, if there are any
  Exprs statistics;  ///< null where the recipe does not set one
};

/// Builds the graph of `recipe`.
/// `labels` must outlive the building of gradients.
Results applyRecipe(const Op& op, const Recipe& recipe, const Scope& arguments, const Context& context,
                    StepLabels* labels = nullptr);

}  // namespace ulp
