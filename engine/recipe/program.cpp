#include "engine/recipe/program.hpp"

#include <cmath>
#include <unordered_set>

#include "engine/graph/build.hpp"
#include "engine/graph/gradient.hpp"
#include "engine/graph/rescue.hpp"

namespace ulp {
namespace {

/// `tensor` as indices, each from `lowest` to `highest`, or else the one that is `exempt`.
Tensor wholeNumbers(const Tensor& tensor, int64_t lowest, int64_t highest, std::optional<int64_t> exempt = {}) {
  Tensor indices(DType::Index, tensor.shape());
  for (int64_t element = 0; element < tensor.size(); ++element) {
    const double value = tensor.at(element);
    const bool inRange =
        value == std::trunc(value) && value >= static_cast<double>(lowest) && value <= static_cast<double>(highest);
    if (!inRange && !(exempt && value == static_cast<double>(*exempt))) {
      throw Error("it holds {} at {}, but needs whole numbers from {} to {}{}", value,
                  describe(unravel(element, tensor.shape())), lowest, highest,
                  exempt ? fmt::format(", or the ignore_index {}", *exempt) : "");
    }
    indices.set(element, value);
  }
  return indices;
}

/// Negative ones count from the end.
Tensor indicesInto(const Tensor& tensor, int64_t extent) {
  Tensor indices = wholeNumbers(tensor, -extent, extent - 1);
  for (int64_t element = 0; element < indices.size(); ++element) {
    if (indices.at(element) < 0) indices.set(element, indices.at(element) + static_cast<double>(extent));
  }
  return indices;
}

void expectShape(const Tensor& tensor, const Shape& wanted) {
  if (tensor.shape() != wanted)
    throw Error("it has shape {}, but needs {}", describe(tensor.shape()), describe(wanted));
}

/// What the user typed is one number to every run, however its formula would round.
Value asLiteral(const Value& value, DType dtype) {
  if (value.as<Expr>() != nullptr) return constant(value.number(), dtype);
  if (value.as<Values>() == nullptr) return value;
  Values items;
  for (const Value& item : value.items()) items.emplace_back(constant(item.number(), dtype));
  return items;
}

/// What a formula about the problem sees before it is complete: the inputs so far, and the parameters that it names.
Value valueBeforeBinding(const Problem& problem, const std::string& formula) {
  const Context context{DType::F64, DType::F64, {}, false, 1};
  Scope scope;
  for (const auto& [name, tensor] : problem.inputs) scope[name] = input(tensor, DType::F64);
  for (const ParameterInfo& parameter : problem.op->parameters) {
    if (!formula.contains(parameter.name)) continue;
    const auto given = problem.parameters.find(parameter.name);
    scope[parameter.name] = parameterFrom(
        parameter, given == problem.parameters.end() ? parameter.fallback : given->second, scope, context);
  }
  return interpret(parseExpression(formula), scope, context);
}

std::optional<int64_t> ignoredLabel(const Problem& problem) {
  if (!problem.op->has("ignore_index")) return std::nullopt;
  const int64_t label = valueBeforeBinding(problem, "ignore_index").integer();
  if (std::abs(label) > maxElements) throw Error("ignore_index is past the limit of {}", maxElements);
  return label;
}

Expr bindInput(const Problem& problem, const InputInfo& info, const Tensor& tensor, DType compute) {
  const Shape& shape = problem.first().shape();
  const Axes axes = problem.resolvedAxes();
  const int64_t length = problem.sliceLength();
  const Axes others = otherAxes(axes, rankOf(shape));
  if (info.role == Role::Mask && !problem.op->isOpen && !broadcastsTo(tensor.shape(), usualShape(problem, info))) {
    throw Error("shape {} does not broadcast to {}", describe(tensor.shape()), describe(usualShape(problem, info)));
  }
  if (info.role == Role::PerAxis) {
    expectShape(tensor, usualShape(problem, info));
    return input(tensor.reshaped(reducedShape(shape, others)), compute);
  }
  if (info.role == Role::Indices) return input(indicesInto(tensor, length), DType::Index);
  if (info.role == Role::Positions) return input(wholeNumbers(tensor, -maxElements, maxElements), DType::Index);
  if (info.role == Role::Labels) {
    const bool probabilities = isFloatInput(problem, info.name);
    expectShape(tensor, probabilities ? shape : extentsOn(shape, others));
    if (!probabilities)
      return input(wholeNumbers(tensor, 0, length - 1, ignoredLabel(problem)).reshaped(reducedShape(shape, axes)),
                   DType::Index);
  }

  return input(tensor, compute);
}

void bindArguments(const Problem& problem, Program& program) {
  const Op& op = *problem.op;
  const auto nameOfItem = [](const auto& item) { return item.name; };
  for (const InputInfo& info : op.inputs) {
    if (!problem.inputs.contains(info.name)) continue;
    const Expr bound = bindInput(problem, info, problem.inputs.at(info.name), program.context.dtype);
    program.scope[info.name] = bound;
    program.labels->name(bound, info.name);
  }
  for (const auto& [name, text] : problem.parameters) {
    if (!op.has(name)) {
      throw Error("{} has no parameter '{}'; it has {}", op.name, excerpt(name),
                  op.parameters.empty() ? "none" : joined(op.parameters, ", ", nameOfItem));
    }
    try {
      program.scope[name] = asLiteral(
          parameterFrom(*std::ranges::find(op.parameters, name, &ParameterInfo::name), text, {}, program.context),
          program.context.dtype);
    } catch (const Error& error) {
      throw Error("parameter {}: {}", name, error.what());
    }
  }
  program.scope = completeArguments(op, program.scope, program.context);
}

/// A program that has no steps yet.
Program withArguments(const Problem& problem, const Recipe& recipe, const Arithmetic& settled, Purpose purpose) {
  Program program{{},
                  settled,
                  {*settled.compute, *settled.storage, {}, settled.foldScalars},
                  {},
                  std::make_shared<StepLabels>(),
                  std::make_shared<const Recipe>(recipe),
                  problem.op};
  program.context.catalog = &program.op.catalog();
  for (const int axis : problem.resolvedAxes()) program.context.axes.push_back(axis - problem.first().rank());
  program.context.isReference = purpose == Purpose::Reference;
  program.context.canRescale = purpose != Purpose::Reference && !isNarrow(*settled.compute) &&
                               !isNarrow(settled.accumulate.value_or(*settled.compute));
  bindArguments(problem, program);
  for (const InputInfo& info : problem.op->inputs) {
    if (info.role == Role::Indices && problem.inputs.contains(info.name))
      program.scope.try_emplace("given_" + info.name, input(problem.inputs.at(info.name), DType::F64));
  }
  return program;
}

/// An elementwise op that has the parameter `derivative` gives that derivative in place of its value.
Expr differentiated(Expr y, const Problem& problem, Program& program) {
  const int64_t order = program.scope.contains("derivative") ? program.scope["derivative"].integer() : 0;
  if (order < 0 || order > 2) throw Error("derivative must be 0, 1 or 2");
  for (int64_t done = 0; done < order; ++done) {
    y = gradients(y, constantLike(1, y), {program.scope[problem.op->inputs[0].name].tensor()},
                  program.labels->listener())[0];
  }
  return y;
}

/// Over a slice of one element there is no sum, but the terms that were to be summed still meet.
bool sumsUp(const Expr& gradient, const Expr& dy, const Axes& axes) {
  std::unordered_set<const Node*> dependent{dy.get()};
  return std::ranges::any_of(topologicalOrder({gradient}), [&](const Expr& node) {
    if (std::ranges::none_of(node->operands, [&](const Expr& operand) { return dependent.contains(operand.get()); }))
      return false;
    dependent.insert(node.get());
    if (node->primitive == Primitive::Sub && !axes.empty()) return true;
    return node->primitive == Primitive::Sum || node->family() == Family::Compound;
  });
}

/// Kernels keep these in the compute dtype, for their backward pass.
void addStatistics(const Exprs& values, Program& program) {
  for (size_t index = 0; index < values.size(); ++index) {
    const Statistic& statistic = program.op->statistics[index];
    Program::Output& output =
        program.outputs.emplace_back(Program::Output{statistic.name, {}, {}, defaultCompute(program.context.storage)});
    if (!values[index]) continue;
    output.value = cast(values[index], program.context.dtype);
    output.shape = output.value->shape;
    const int axis = output.shape.empty() ? -1 : resolveAxis(statistic.axis, output.value->rank());
    if (axis >= 0 && output.shape[axis] == 1) output.shape.erase(output.shape.begin() + axis);
  }
}

void addGradients(const Problem& problem, DType storage, bool rescues, Program& program) {
  const Program::Output y = program.outputs[0];
  const Tensor& given = problem.inputs.at(seedName);
  if (!broadcastsTo(given.shape(), y.shape))
    throw Error("the formula gives y the shape {}, which dy does not fit", describe(y.shape));
  const Expr dy =
      input(given.viewed(given.layout().broadcast(y.shape)).reshaped(y.value->shape), program.context.dtype);
  program.scope[seedName] = dy;
  program.labels->name(dy, seedName);

  Exprs sources;
  for (const InputInfo& info : problem.op->inputs) {
    if (!problem.inputs.contains(info.name) || !isFloatInput(problem, info.name)) continue;
    sources.push_back(program.scope[info.name].tensor());
    program.outputs.push_back({"d" + info.name, {}, problem.inputs.at(info.name).shape(), storage});
  }
  const Exprs results = gradients(y.value, dy, sources, program.labels->listener());
  const Axes axes = problem.resolvedAxes();
  for (size_t index = 0; index < results.size(); ++index) {
    Program::Output& output = *(program.outputs.end() - std::ssize(results) + static_cast<int64_t>(index));
    output.value = results[index];
    if (!rescues || !sumsUp(output.value, dy, axes)) continue;
    const bool hasSlices = output.value->shape == sources[0]->shape;
    output.value = rescued(output.value, hasSlices ? problem.sliceAxes(output.value->rank()) : Axes());
    program.labels->claim(output.value, {fmt::format("{0} = rescued({0})", output.name)});
  }
}

}  // namespace

const Tensor& Problem::first() const {
  const auto found = inputs.find(op->inputs[0].name);
  if (found == inputs.end()) throw Error("{} needs the input {}", op->name, op->inputs[0].name);
  return found->second;
}

Axes Problem::resolvedAxes() const {
  if (op->axes == AxisUse::None) return {};
  if (op->axes == AxisUse::One && axes.size() != 1) throw Error("{} takes exactly one axis", op->name);
  // As in PyTorch, a scalar is a slice of length 1.
  if (first().rank() == 0 && axes.size() == 1 && (axes[0] == -1 || axes[0] == 0)) return {};
  return resolveAxes(axes, first().rank());
}

Arithmetic settle(Arithmetic arithmetic, const Recipe& recipe, DType defaultStorage) {
  const DType storage = arithmetic.storage.value_or(defaultStorage);
  arithmetic.storage = storage;
  arithmetic.compute = arithmetic.compute.value_or(recipe.computesInStorage ? storage : defaultCompute(storage));
  if (!arithmetic.order) arithmetic.order = recipe.arithmetic.order;
  return arithmetic;
}

bool isFloatInput(const Problem& problem, const std::string& name) {
  const auto info = std::ranges::find(problem.op->inputs, name, &InputInfo::name);
  if (info == problem.op->inputs.end()) return true;
  if (info->role == Role::Labels) return problem.inputs.at(name).rank() == problem.first().rank();
  return info->holdsFloats();
}

Shape usualShape(const Problem& problem, const InputInfo& info) {
  if (info.role == Role::PerAxis) return extentsOn(problem.first().shape(), problem.resolvedAxes());
  return info.shape.empty() ? problem.first().shape() : valueBeforeBinding(problem, info.shape).integers();
}

void checkInput(const Problem& problem, const InputInfo& info) {
  if (info.role != Role::Values) bindInput(problem, info, problem.inputs.at(info.name), DType::F64);
}

void checkProblem(const Problem& problem) {
  Program program = withArguments(problem, problem.definition(), settle({}, {}, DType::F64), Purpose::Run);
  program.context.calls = 1;
  runChecks(*problem.op, program.scope, program.context);
}

Program compile(const Problem& problem, const Recipe& recipe, const Arithmetic& settled, Purpose purpose) {
  Program program = withArguments(problem, recipe, settled, purpose);
  const Axes axes = problem.resolvedAxes();

  // A listed recipe is called like a function, so that its errors name no line of a text that the user did not write.
  Context context = program.context;
  context.calls = recipe.kind == Recipe::Kind::Formula ? 0 : 1;
  if (purpose == Purpose::OpenedRun) context.opened = program.labels.get();
  auto [y, statistics] = applyRecipe(*problem.op, *program.recipe, program.scope, context, program.labels.get());
  if (!isFloat(y->dtype)) y = cast(y, program.context.dtype);
  y = differentiated(y, problem, program);
  checkLimits(y->shape);
  const std::string& target = problem.op->resultDtype;
  const bool squeezes = problem.op->reduces && !problem.keepDims && y->rank() == problem.first().rank() &&
                        y->shape == reducedShape(y->shape, axes);
  program.outputs.push_back({"y", y, squeezes ? extentsOn(y->shape, otherAxes(axes, y->rank())) : y->shape,
                             target.empty() ? *settled.storage : program.scope[target].dtype()});
  addStatistics(statistics, program);
  if (problem.inputs.contains(seedName))
    addGradients(problem, recipe.keepsGradientsWide ? *settled.compute : *settled.storage,
                 recipe.kind == Recipe::Kind::Stable && !problem.op->isOpen && program.context.canRescale, program);
  for (const Program::Output& output : program.outputs) {
    if (output.value) program.scope[output.name] = output.value;
  }
  return program;
}

Program compileInF64(const Problem& problem, DType storage) {
  return compile(problem, problem.definition(), {storage, DType::F64}, Purpose::Reference);
}

const Expr& Program::valueOf(size_t output) const {
  if (!outputs.at(output).value) throw Error("these steps do not set {}", outputs[output].name);
  return outputs[output].value;
}

std::map<std::string, Expr> Program::floatInputs(const Problem& problem) const {
  std::map<std::string, Expr> found;
  for (const auto& [name, tensor] : problem.inputs) {
    if (isFloatInput(problem, name)) found[name] = scope.at(name).tensor();
  }
  return found;
}

}  // namespace ulp
