#include "engine/diagnose/outline.hpp"

#include <ranges>

#include "engine/cpu/summary.hpp"

namespace ulp {
namespace {

using Kind = Syntax::Kind;

/// On ordinary input, each of these hands on one of its arguments.
constexpr std::array guards{"anchor", "likely", "detach", "rescued", "mended", "where", "maximum", "clip", "broadcast"};

/// A mask or a condition makes no error of its own, and its logic would crowd out the arithmetic.
bool isTest(const Expr& node) {
  if (isComparison(node->primitive) || node->dtype == DType::Bool) return true;
  const bool keepsTests = node->primitive == Primitive::Mul || node->primitive == Primitive::Maximum ||
                          node->primitive == Primitive::Copy || node->primitive == Primitive::Cast ||
                          node->family() == Family::Marker || node->family() == Family::View;
  return keepsTests && std::ranges::all_of(node->operands | std::views::take(operandsUsed(*node.get())), isTest);
}

class Outliner {
 public:
  Outliner(const Program& program, const Replay& replay)
      : steps_(program.recipe->statements), labels_(*program.labels), replay_(replay) {}

  std::vector<Operation> outline(const std::string& name) {
    follow(name, steps_.size());
    return operations_;
  }

 private:
  /// A part of the text, and the operations that give it: none for an input or a number, several for a tuple.
  struct Reading {
    Syntax syntax;
    std::vector<size_t> operations;
  };

  std::vector<size_t> follow(const std::string& name, size_t before) {
    size_t step = before;
    while (step > 0 && !steps_[step - 1].sets(name)) --step;
    if (step-- == 0) return {};
    const Statement& own = steps_[step];
    const bool isUnpacked = own.value.kind == Kind::Tuple && own.targets.size() > 1;
    const Syntax& text =
        isUnpacked ? own.value.children[std::ranges::find(own.targets, name) - own.targets.begin()] : own.value;
    if (known_.contains(&text)) return known_[&text];
    const Reading reading = read(text, step);
    if (reading.operations.size() == 1 && (operations_[reading.operations[0]].name.empty() || before == steps_.size()))
      operations_[reading.operations[0]].name = isUnpacked ? name : joined(own.targets);
    return known_[&text] = reading.operations;
  }

  /// Null for a constant, a test, and for what the result does not depend on. Of a tuple, a NaN tells most.
  [[nodiscard]] Expr valueOf(const Syntax& syntax) const {
    Expr found;
    for (const Expr& value : labels_.valuesOf(syntax)) {
      if (!replay_.values.contains(value.get()) || knownBeforeRunning(value) || isTest(value)) continue;
      if (!found || summarise(replay_.values.at(value.get())).nans > 0) found = value;
    }
    return found;
  }

  /// On the part of `value` that was replayed.
  [[nodiscard]] bool holdsSame(const Expr& operand, const Expr& value) const {
    Tensor given = replay_.values.at(operand.get());
    if (operand->shape == value->shape) {
      Box box = replay_.cone.at(value.get()).box;
      for (const auto [range, around] : std::views::zip(box, replay_.cone.at(operand.get()).box)) {
        range.start -= around.start;
        if (range.start < 0 || range.start + range.count > around.count || range.step * around.step != 1) return false;
      }
      given = given.sliced(box);
    }
    return std::ranges::equal(given.values(), replay_.values.at(value.get()).values(), sameValue);
  }

  /// The operand that `syntax` only hands on, if there is one.
  [[nodiscard]] const Syntax* handedOn(const Syntax& syntax, const Expr& value) const {
    const bool isGuard = syntax.kind == Kind::Call && std::ranges::contains(guards, syntax.text);

    for (const Syntax& child : syntax.children | std::views::drop(syntax.text == "where" ? 1 : 0)) {
      const Expr operand = valueOf(child);
      if (operand == value || (operand && isGuard && holdsSame(operand, value))) return &child;
    }
    return nullptr;
  }

  Reading read(const Syntax& syntax, size_t step) {
    const bool isList = syntax.kind == Kind::Tuple || syntax.kind == Kind::Keyword;
    const Expr value = valueOf(syntax);
    if (!value && !isList) return {syntax};
    if (syntax.kind == Kind::Name) return {syntax, follow(syntax.text, step)};
    // A step that is all guard, as relu's is, must still be seen.
    if (const Syntax* operand = isList ? nullptr : handedOn(syntax, value)) {
      Reading reading = read(*operand, step);
      if (!reading.operations.empty() || &syntax != &steps_[step].value || !steps_[step].sets("y")) return reading;
    }
    Operation operation{syntax, "", value};
    for (size_t index = 0; index < syntax.children.size(); ++index) {
      // A scale is a guard too, and how it is found would only distract.
      const Reading child =
          syntax.text == "unit_scale" ? Reading{{Kind::Name, "…"}} : read(syntax.children[index], step);
      operation.syntax.children[index] = child.syntax;
      operation.operands.append_range(child.operations);
      if (const Expr argument = valueOf(syntax.children[index]))
        operation.arguments.emplace_back(textOf(child.syntax), argument);
    }
    if (isList) return {operation.syntax, operation.operands};
    operations_.push_back(operation);
    return {operation.syntax, {operations_.size() - 1}};
  }

  const std::vector<Statement>& steps_;
  const StepLabels& labels_;
  const Replay& replay_;
  std::map<const Syntax*, std::vector<size_t>> known_;
  std::vector<Operation> operations_;
};

}  // namespace

std::vector<Operation> outlineOf(const Program& program, const Replay& replay, const std::string& name) {
  return Outliner(program, replay).outline(name);
}

}  // namespace ulp
