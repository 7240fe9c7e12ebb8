#include "engine/diagnose/rewrites.hpp"

#include <map>

#include "engine/recipe/toml.hpp"
#include "engine/tensor/embedded.hpp"

namespace ulp {
namespace {

using Kind = Syntax::Kind;
using Meanings = std::map<std::string, Syntax>;

/// So that `a * a` is a square too.
Syntax asPower(Syntax syntax) {
  if (syntax.kind == Kind::Operator && syntax.text == "*" && textOf(syntax.children[0]) == textOf(syntax.children[1]))
    return {Kind::Operator, "**", {syntax.children[0], {Kind::Number, "2"}}};
  return syntax;
}

Syntax filledIn(Syntax pattern, const Meanings& letters) {
  if (pattern.kind == Kind::Name) return letters.at(pattern.text);
  for (Syntax& child : pattern.children) child = filledIn(child, letters);
  return pattern;
}

class Rewriter {
 public:
  explicit Rewriter(const Rewrite& rewrite) : rewrite_(rewrite) {}

  std::optional<std::string> apply(const std::vector<Statement>& steps) {
    bool fits = false;
    const std::string text = joined(steps, "\n", [&](const Statement& step) {
      const bool isPlain = step.targets.size() == 1 && step.dtype.empty() && step.value.kind != Kind::Lambda;
      const std::string after = isPlain ? textOf(changed(step.value)) : "";
      // A name that is set again changes what earlier steps meant.
      if (std::ranges::any_of(step.targets, [&](const std::string& name) { return earlier_.contains(name); }))
        earlier_.clear();
      else if (isPlain)
        earlier_[step.targets[0]] = step.value;
      if (!isPlain || after == textOf(step.value)) return step.source;
      fits = true;
      return step.targets[0] + " = " + after;
    });
    return fits ? std::optional(text) : std::nullopt;
  }

 private:
  [[nodiscard]] Syntax changed(Syntax syntax) const {
    if (syntax.kind == Kind::Name) return syntax;
    if (Meanings letters; matches(rewrite_.from, syntax, letters)) return filledIn(rewrite_.to, letters);
    for (Syntax& child : syntax.children) child = changed(child);
    return syntax;
  }

  /// It looks through the name of an earlier step.
  [[nodiscard]] bool matches(const Syntax& pattern, const Syntax& given, Meanings& letters) const {
    if (pattern.kind == Kind::Name)
      return textOf(letters.try_emplace(pattern.text, given).first->second) == textOf(given);
    const Syntax& meant = given.kind == Kind::Name && earlier_.contains(given.text) ? earlier_.at(given.text) : given;
    if (pattern.kind == Kind::Number)
      return meant.kind == Kind::Number && parseNumber(meant.text) == parseNumber(pattern.text);
    const Syntax own = pattern.text == "**" ? asPower(meant) : meant;
    if (own.kind != pattern.kind || own.text != pattern.text || own.children.size() != pattern.children.size())
      return false;
    // The last operand goes first, since it is usually the simpler, and settles what the letters are.
    for (const bool swapped : {false, true}) {
      Meanings tried = letters;
      bool all = !swapped || own.text == "+" || own.text == "*";
      for (size_t at = own.children.size(); all && at-- > 0;)
        all = matches(pattern.children[at], own.children[swapped ? own.children.size() - 1 - at : at], tried);
      if (!all) continue;
      letters = tried;
      return true;
    }
    return false;
  }

  const Rewrite& rewrite_;
  Meanings earlier_;
};

}  // namespace

const std::vector<Rewrite>& rewrites() {
  static const std::vector<Rewrite> all = [] {
    std::vector<Rewrite> list;
    const toml::table file = parseToml(embeddedText("resources/rewrites.toml"));
    for (const toml::node& node : arrayAt(file, "rewrite")) {
      const toml::table& entry = withKeys(tableOf(node, "rewrite"), {"name", "from", "to"});
      list.push_back(
          {textAt(entry, "name"), parseExpression(textAt(entry, "from")), parseExpression(textAt(entry, "to"))});
    }
    return list;
  }();
  return all;
}

std::optional<std::string> rewritten(const std::vector<Statement>& steps, const Rewrite& rewrite) {
  return Rewriter(rewrite).apply(steps);
}

}  // namespace ulp
