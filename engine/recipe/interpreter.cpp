#include "engine/recipe/interpreter.hpp"

#include <cmath>
#include <numbers>
#include <ranges>
#include <span>

#include "engine/graph/compose.hpp"
#include "engine/graph/gradient.hpp"
#include "engine/recipe/builtins.hpp"
#include "engine/recipe/subscript.hpp"
#include "engine/tensor/embedded.hpp"

namespace ulp {
namespace {

using Kind = Syntax::Kind;
using Steps = std::span<const Statement>;

constexpr int maxCalls = 12;
constexpr int maxGraphDepth = 1000;

const Scope& prelude() {
  static const std::vector<Statement> text = parseRecipe(embeddedText("resources/prelude.recipe"));
  static const Scope functions = [] {
    Scope scope;
    for (const Statement& line : text) scope[line.targets[0]] = interpret(line.value, {}, {});
    return scope;
  }();
  return functions;
}

Expr numberFrom(const std::string& text, DType dtype) {
  const auto value = parseNumber(text);
  if (!value) throw Error("'{}' is not a number", excerpt(text));
  const bool exact = text.size() < 16 && (text == "0.5" || text.find_first_not_of("0123456789") == std::string::npos);
  return constant(Literal{*value, exact ? "" : text}, dtype);
}

Value lookUp(const std::string& name, const Scope& scope, const Context& context) {
  if (const auto found = scope.find(name); found != scope.end()) return found->second;
  if (const auto dtype = floatNames.find(name)) return *dtype;
  if (name == "None") return {};
  if (name == "...") return Ellipsis();
  if (name == "storage") return context.storage;
  if (name == "pi") return constant(Literal{std::numbers::pi, "pi"}, context.dtype);
  const Format& format = formatOf(context.dtype);
  const std::map<std::string, double> constants{{"inf", infinity},
                                                {"nan", notANumber},
                                                {"true", 1},
                                                {"false", 0},
                                                {"largest", format.largest},
                                                {"lowest", -format.largest},
                                                {"tiny", format.smallestNormal()},
                                                {"can_rescale", context.canRescale ? 1 : 0},
                                                {"is_reference", context.isReference ? 1 : 0},
                                                {"last_axis", context.axes == std::vector<int64_t>{-1} ? 1 : 0}};
  if (const auto found = constants.find(lowerCase(name)); found != constants.end())
    return constant(found->second, context.dtype);
  if (functionNames().contains(name)) throw Error("unknown name '{0}'; call the function as {0}(x)", name);
  throw Error("unknown name '{}'{}", name,
              name == "e" ? "; write e^x as exp(x)"
                          : suggestionFor(name, std::views::keys(scope) | std::ranges::to<std::vector<std::string>>()));
}

std::string adviceOnFunction(const std::string& name, const Scope& scope) {
  static const std::map<std::string, std::string> forms{
      {"ln", "log(x)"}, {"log10", "log(x) / log(10)"}, {"pow", "x ** b"}, {"square", "x ** 2"}, {"arctan", "atan(x)"}};
  if (forms.contains(name)) return "; write " + forms.at(name);
  if (scope.contains(name)) return fmt::format("; write a product as {} * (...)", name);
  return suggestionFor(name, functionNames() | std::ranges::to<std::vector>());
}

Values inOrder(const std::string& callee, const std::vector<std::string_view>& parameters, size_t required,
               Values positional, const Scope& keywords) {
  const size_t count = positional.size() + keywords.size();
  if (count < required || count > parameters.size())
    throw Error("{} takes ({}), but got {}", callee, joined(parameters),
                counted(static_cast<int64_t>(count), "argument"));
  positional.resize(parameters.size());
  for (const auto& [name, value] : keywords) {
    const auto at = std::ranges::find(parameters, name);
    if (at == parameters.end()) throw Error("{} has no argument '{}'", callee, name);
    positional[at - parameters.begin()] = value;
  }
  return positional;
}

Value callOp(const Op& op, const Values& positional, Scope keywords, Context context) {
  const auto named = keywords.extract("recipe");
  const Recipe& chosen = named ? op.recipe(named.mapped().word()) : op.stable();
  const Recipe& recipe = context.isReference ? op.stable() : chosen;
  context.order = recipe.arithmetic.order;
  if (recipe.computesInStorage) context.dtype = context.storage;
  const StepLabel caller = context.step;
  if (context.opened != nullptr)
    context.step = {
        {}, false, caller.callee + (caller.callee.empty() ? "" : " > ") + op.name, context.opened->nextCall()};
  std::vector<std::string_view> names;
  const auto addInputs = [&](bool byName) {
    for (const InputInfo& input : op.inputs) {
      if (input.isByName == byName) names.emplace_back(input.name);
    }
  };
  addInputs(false);
  for (const ParameterInfo& parameter : op.parameters) names.emplace_back(parameter.name);
  addInputs(true);
  const Values values = inOrder(op.name, names, 1, positional, keywords);
  Scope arguments;
  for (size_t index = 0; index < names.size(); ++index) {
    if (values[index].isNone()) continue;
    // Or the callee's first step would claim the caller's work.
    if (context.opened != nullptr && values[index].as<Expr>() != nullptr)
      context.opened->claim(values[index].tensor(), caller);
    arguments.emplace(names[index], values[index]);
  }
  return applyRecipe(op, recipe, completeArguments(op, arguments, context), context, context.opened).y;
}

/// Any call may name its own axes, which then hold for everything inside it.
Value call(const Syntax& syntax, const Scope& scope, const Context& outer) {
  Context context = outer;
  context.noting = nullptr;
  if (++context.calls > maxCalls) throw Error("calls nest more than {} deep", maxCalls);
  Values positional;
  Scope keywords;
  for (const Syntax& argument : syntax.children) {
    const bool named = argument.kind == Kind::Keyword;
    const Value value = interpret(named ? argument.children[0] : argument, scope, outer);
    if (named && argument.text == "axis") context.axes = value.integers();
    if (named && argument.text != "axis") keywords[argument.text] = value;
    if (!named) positional.push_back(value);
  }
  for (const Scope* functions : {&scope, &prelude()}) {
    const auto found = functions->find(syntax.text);
    if (found == functions->end() || found->second.as<Function>() == nullptr) continue;
    if (!keywords.empty()) throw Error("{} has no argument '{}'", syntax.text, keywords.begin()->first);
    return (*found->second.as<Function>())(positional, context);
  }
  if (const auto found = builtins().find(syntax.text); found != builtins().end()) {
    const Builtin& builtin = found->second;
    return builtin.call(inOrder(syntax.text, builtin.parameters, builtin.required, positional, keywords), context);
  }
  const Op* op = context.catalog != nullptr ? context.catalog->find(syntax.text) : Catalog().find(syntax.text);
  if (op != nullptr) return callOp(*op, positional, keywords, context);
  throw Error("unknown function '{}'{}", syntax.text, adviceOnFunction(syntax.text, scope));
}

Function closure(const Syntax& lambda, const Scope& scope) {
  return [&lambda, around = std::make_shared<const Scope>(scope)](const Values& arguments, const Context& context) {
    const auto count = std::ssize(lambda.children) - 1;
    if (std::ssize(arguments) != count)
      throw Error("{} takes {}, but got {}", lambda.text, counted(count, "argument"), arguments.size());
    Scope inner = *around;
    for (size_t index = 0; index < arguments.size(); ++index) inner[lambda.children[index].text] = arguments[index];
    return interpret(lambda.children.back(), inner, context);
  };
}

Value interpretHere(const Syntax& syntax, const Scope& scope, const Context& context) {
  const auto child = [&](size_t index) { return interpret(syntax.children[index], scope, context); };
  switch (syntax.kind) {
    case Kind::Number: return numberFrom(syntax.text, context.dtype);
    case Kind::Name: return lookUp(syntax.text, scope, context);
    case Kind::Call: return call(syntax, scope, context);
    case Kind::Conditional: return child(child(1).number() != 0 ? 0 : 2);
    case Kind::Lambda: return closure(syntax, scope);
    case Kind::Text: return Word{syntax.text};
    default: break;
  }
  Values values;
  for (size_t index = 0; index < syntax.children.size(); ++index) values.push_back(child(index));
  if (const auto own = scope.find("matmul");
      syntax.text == "@" && own != scope.end() && own->second.as<Function>() != nullptr) {
    Context inner = context;
    if (++inner.calls > maxCalls) throw Error("calls nest more than {} deep", maxCalls);
    inner.noting = nullptr;
    return (*own->second.as<Function>())(values, inner);
  }
  if (syntax.kind == Kind::Operator) return applyOperator(syntax.text, values, context);
  if (syntax.kind == Kind::Subscript) return subscript(values[0], {values.begin() + 1, values.end()});
  return values;
}

/// With each {name} replaced by that number or shape.
std::string filledIn(std::string message, const Scope& scope) {
  for (const auto& [name, value] : scope) {
    const std::string field = "{" + name + "}";
    if (!message.contains(field)) continue;
    message = replaced(message, field,
                       value.as<Values>() != nullptr ? describe(value.integers()) : fmt::format("{}", value.number()));
  }
  return message;
}

void runStep(const Statement& step, Scope& scope, Context context, StepLabels* labels) {
  if (step.targets.empty()) {
    if (interpret(step.value.children[0], scope, context).number() == 0)
      throw Error("{}", filledIn(step.value.children[1].text, scope));
    return;
  }
  context.step.source = step.source;
  context.noting = labels;
  if (!step.dtype.empty()) context.dtype = lookUp(step.dtype, scope, context).dtype();
  Value value = interpret(step.value, scope, context);
  if (!step.dtype.empty() && value.as<Expr>() != nullptr && value.tensor()->primitive == Primitive::Constant)
    value = rounded(value.tensor(), context.dtype);
  const Values parts = step.targets.size() == 1 ? Values(1, value) : value.items();
  if (parts.size() != step.targets.size()) {
    throw FormulaError(
        step.value, fmt::format("{} names cannot take {}", step.targets.size(), counted(std::ssize(parts), "value")));
  }
  for (size_t index = 0; index < parts.size(); ++index) {
    scope[step.targets[index]] = parts[index];
    if (labels == nullptr || parts[index].as<Expr>() == nullptr) continue;
    labels->claim(parts[index].tensor(), context.step);
    labels->name(parts[index].tensor(), step.targets[index]);
  }
}

void runSteps(Steps steps, Scope& scope, const Context& context, StepLabels* labels) {
  for (const Statement& step : steps) runStep(step, scope, context, labels);
}

}  // namespace

void StepLabels::claim(const Expr& value, const Label& label) {
  if (labels_.contains(value.get())) return;
  alive_.push_back(value);
  for (const Expr& node : topologicalOrder({value}, [&](const Expr& other) { return labels_.contains(other.get()); })) {
    labels_.emplace(node.get(), label);
  }
  std::erase(turns_, label);
  turns_.push_back(label);
}

GradientListener StepLabels::listener() {
  return [this](const Expr& forward, const Expr& backward) {
    if (const Label* label = labelOf(forward.get())) claim(backward, {label->source, true, label->callee, label->call});
  };
}

void StepLabels::name(const Expr& value, const std::string& name) {
  alive_.push_back(value);
  names_.emplace(value.get(), name);
  values_.emplace(name, value);
}

void StepLabels::note(const Syntax& syntax, const Value& value) {
  Exprs tensors;
  for (const Value& item : value.items()) {
    if (item.as<Expr>() != nullptr) tensors.push_back(item.tensor());
  }
  notes_.emplace(&syntax, std::move(tensors));
}

Expr StepLabels::valueNamed(const std::string& name) const {
  return values_.contains(name) ? values_.at(name) : Expr();
}

Exprs StepLabels::valuesOf(const Syntax& syntax) const {
  return notes_.contains(&syntax) ? notes_.at(&syntax) : Exprs();
}

const StepLabels::Label* StepLabels::labelOf(const Node* node) const {
  const auto found = labels_.find(node);
  return found == labels_.end() ? nullptr : &found->second;
}

size_t StepLabels::turnOf(const Label& label) const { return std::ranges::find(turns_, label) - turns_.begin(); }

std::string StepLabels::nameOf(const Node* node) const {
  if (const auto found = names_.find(node); found != names_.end()) return found->second;
  const bool same =
      node->primitive == Primitive::Copy || node->primitive == Primitive::Cast || node->family() == Family::Marker;
  return same ? nameOf(node->operands[0].get()) : "";
}

std::set<std::string> functionNames() {
  std::set<std::string> names;
  for (const auto& entry : builtins()) names.emplace(entry.first);
  for (const auto& entry : prelude()) names.insert(entry.first);
  for (const std::string& name : Catalog::current().names()) names.insert(name);
  return names;
}

Value interpret(const Syntax& syntax, const Scope& scope, const Context& context) {
  try {
    Value value = interpretHere(syntax, scope, context);
    if (value.as<Expr>() != nullptr && value.tensor()->depth > maxGraphDepth) {
      throw Error("the formula is past the limit of {} operations in a row", maxGraphDepth);
    }
    if (context.noting != nullptr) context.noting->note(syntax, value);
    return value;
  } catch (const FormulaError&) {
    throw;
  } catch (const Error& error) {
    if (context.calls > 0) throw;  // the place to show is the outermost call, in the user's own formula
    throw FormulaError(syntax, error.what());
  }
}

Value parameterFrom(const ParameterInfo& parameter, const std::string& text, const Scope& scope,
                    const Context& context) {
  if (!parameter.choices.empty()) {
    const std::string word = lowerCase(trimmed(text));
    if (std::ranges::contains(parameter.choices, word)) return Word{word};
    throw Error("{} cannot be '{}'; choose from {}", parameter.name, excerpt(text), joined(parameter.choices));
  }
  const bool isList = text.contains(',');  // which people type without brackets
  Value value = interpret(parseExpression(isList ? "(" + text + ")" : text), scope, context);
  if (value.as<Function>() != nullptr) throw Error("{} cannot be a function", parameter.name);
  return value.items().size() == 1 ? value.items()[0] : value;
}

void runChecks(const Op& op, Scope& scope, const Context& context) { runSteps(op.checks, scope, context, nullptr); }

Scope completeArguments(const Op& op, Scope given, const Context& context) {
  for (const InputInfo& input : op.inputs) {
    if (!input.optional && !given.contains(input.name)) throw Error("{} needs the input {}", op.name, input.name);
    given.try_emplace(input.name);
  }
  for (const ParameterInfo& parameter : op.parameters) {
    if (!given.contains(parameter.name)) {
      given[parameter.name] = parameterFrom(parameter, parameter.fallback, given, context);
    } else if (!parameter.choices.empty()) {
      given[parameter.name] = parameterFrom(parameter, given[parameter.name].word(), given, context);
    }
  }
  return given;
}

Results applyRecipe(const Op& op, const Recipe& recipe, const Scope& arguments, const Context& context,
                    StepLabels* labels) {
  const Steps steps = recipe.statements;
  const size_t forward = op.forwardSteps(recipe).size();
  if (forward == 0) throw Error("the formula has no step that sets y");

  // Each input gets a node of its own, so that its gradient here is told from its other uses.
  Scope scope = arguments;
  Exprs operands;
  std::vector<std::string> gradientNames;
  for (const InputInfo& input : op.inputs) {
    Value& value = scope[input.name];
    if (value.isNone() || input.role == Role::Mask || !isFloat(value.tensor()->dtype)) continue;
    value = operands.emplace_back(copy(value.tensor()));
    gradientNames.push_back("d" + input.name);
  }
  runChecks(op, scope, context);
  runSteps(steps.first(forward), scope, context, labels);
  const Expr y = scope["y"].tensor();
  Exprs statistics;
  for (const Statistic& statistic : op.statistics)
    statistics.push_back(scope.contains(statistic.name) ? scope[statistic.name].tensor() : Expr());
  if (forward == steps.size()) return {y, statistics};

  auto backward = [=](const Expr& result, const Expr& gradient) {
    Scope saved = scope;
    saved["y"] = result;
    saved[seedName] = gradient;
    Context backwards = context;
    backwards.ownResult = result;
    runSteps(steps.subspan(forward), saved, backwards, labels);
    Exprs parts;
    for (size_t index = 0; index < operands.size(); ++index) {
      const Value& own = saved[gradientNames[index]];
      parts.push_back(
          own.isNone() ? gradients(y, gradient, {operands[index]}, labels != nullptr ? labels->listener() : nullptr)[0]
                       : own.tensor());
    }
    return parts;
  };
  const Expr result = withBackward(y, operands, backward);
  // Or the first backward step that reads y would claim it.
  if (const StepLabel* label = labels != nullptr ? labels->labelOf(y.get()) : nullptr)
    labels->claim(result, StepLabel(*label));
  return {result, statistics};
}

}  // namespace ulp
