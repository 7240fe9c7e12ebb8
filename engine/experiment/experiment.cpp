#include "engine/experiment/experiment.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/cpu/summary.hpp"

namespace ulp {
namespace {

constexpr size_t longestName = 64;

std::vector<int64_t> parseAxes(const std::string& text, int rank) {
  const std::string word = lowerCase(trimmed(text));
  if (word == "none") return {};
  if (word != "all") return parseShape(word);
  const Axes all = allAxes(rank);
  return {all.begin(), all.end()};
}

bool wrapsAxes(const Op& op, const Experiment& experiment) {
  return std::ranges::all_of(experiment.runs, [&](const Run& run) {
    const auto recipe = std::ranges::find(op.recipes, run.listed(), &Recipe::name);
    return recipe != op.recipes.end() && recipe->wrapsAxes;
  });
}

template <class Make>
auto asEntry(const std::string& name, Make make) {
  try {
    return make();
  } catch (const Error& error) {
    throw EntryError(name, error);
  }
}

/// One class number for each slice.
Tensor drawnClasses(const Problem& problem, const Generator& generator) {
  const Shape slices = extentsOn(problem.first().shape(), otherAxes(problem.resolvedAxes(), problem.first().rank()));
  // The generator's numbers lie below the last extent, so that one is the classes', and its first column is taken.
  const Tensor all = generate(generator, {sizeOf(slices), std::max<int64_t>(problem.sliceLength(), 1)}, DType::F64);
  return all.sliced({{0, sizeOf(slices)}, {0, 1}}).copy().reshaped(slices);
}

void checkProbabilities(const Tensor& tensor, std::string_view hint) {
  const Summary all = summarise(tensor);
  if (all.lowest >= 0 && all.highest <= 1 && specialCounts(all).empty()) return;
  int64_t element = 0;
  while (tensor.at(element) >= 0 && tensor.at(element) <= 1) ++element;
  throw Error("these are probabilities from 0 to 1, but there is {} at {}{}",
              shortestDecimal(tensor.dtype(), tensor.at(element)), describe(unravel(element, tensor.shape())), hint);
}

void addInput(Problem& problem, const InputInfo& info, InputSpec spec, DType storage) {
  std::optional<Shape> needed;
  const auto* generator = std::get_if<Generator>(&spec.source);
  if (!problem.inputs.empty() && generator != nullptr && !generator->shape) needed = usualShape(problem, info);
  if (needed && info.role == Role::Labels && generator->pattern == Pattern::Integers)
    spec.source = drawnClasses(problem, *generator);
  // Whole numbers must not pass through the storage dtype, and labels may turn out to be such.
  const bool exact = !info.holdsFloats();
  Tensor& tensor = problem.inputs[info.name] =
      realise(spec, info.role == Role::Mask ? DType::Bool : (exact ? DType::F64 : storage), needed);
  if (isFloatInput(problem, info.name)) tensor = converted(tensor, storage);
  if (spec.scheme && !isFloatInput(problem, info.name)) throw Error("only floats can be quantised");
  if (spec.scheme) tensor = quantized(tensor, *spec.scheme, info.innerAxis);
  checkInput(problem, info);
  if (info.role == Role::Probabilities) checkProbabilities(tensor, "");
  if (info.role == Role::Labels && isFloatInput(problem, info.name))
    checkProbabilities(tensor, "; class numbers have no class axis");
}

}  // namespace

std::vector<InputInfo> inputsOf(const Experiment& experiment) {
  const Op& op = *experiment.op;
  std::vector<InputInfo> inputs = op.inputs;
  if (!op.isOpen) return inputs;
  for (const auto& [name, spec] : experiment.inputs) {
    if (name != seedName && !op.takes(name)) inputs.push_back({.name = name, .optional = true, .isAdded = true});
  }
  const auto couldLead = [&](const InputInfo& input) {
    return input.role == Role::Values && experiment.inputs.contains(input.name);
  };
  const auto leader = std::ranges::find_if(inputs, couldLead);
  if (leader == inputs.end()) return inputs;
  inputs[0].optional = true;
  leader->optional = std::ranges::count_if(inputs, couldLead) > 1;
  std::rotate(inputs.begin(), leader, leader + 1);
  return inputs;
}

void checkInputName(const Experiment& experiment, const std::string& name) {
  if (!isName(name) || name.size() > longestName)
    throw Error("'{}' cannot name an input; use up to {} letters, digits and _, and start with a letter", excerpt(name),
                longestName);
  if (experiment.op->isResult(name) || experiment.op->has(name) || name == seedName)
    throw Error("an input cannot be called {}, which has a meaning of its own", name);
  for (const auto& [other, spec] : experiment.inputs) {
    if (other != seedName && (name == "d" + other || other == "d" + name))
      throw Error("{} and {} cannot both be inputs, as one names the other's gradient", other, name);
  }
}

std::vector<Pattern> patternsFor(const InputInfo& input) {
  if (input.role == Role::Mask) return {Pattern::Causal, Pattern::Padding, Pattern::Random, Pattern::Constant};
  if (input.role == Role::Indices || input.role == Role::Positions) return {Pattern::Integers};
  if (input.role == Role::Probabilities) return {Pattern::Uniform, Pattern::Random, Pattern::Spike};
  if (input.role == Role::Labels) return {Pattern::Spike, Pattern::Uniform, Pattern::Integers};
  if (input.name == seedName) return {Pattern::Normal, Pattern::Constant, Pattern::Spike};
  return {Pattern::Normal, Pattern::Uniform, Pattern::Ramp, Pattern::Constant, Pattern::Spike};
}

std::filesystem::path placeToWrite(const Experiment& experiment, const std::filesystem::path& folder,
                                   const std::string& name) {
  std::filesystem::path place = folder / (name + ".npy");
  forEachFile(experiment, [&](const InputSpec& spec) {
    if (std::error_code absent; std::filesystem::equivalent(spec.path, place, absent))
      throw Error("{} would be overwritten, though it was read; write to another folder", place.string());
  });
  return place;
}

void supplyInputs(Experiment& experiment) {
  for (const InputInfo& input : inputsOf(experiment)) {
    if (!input.optional)
      experiment.inputs.try_emplace(input.name,
                                    InputSpec{Generator{patternsFor(input)[0], {}, experiment.inputs.size() + 1}});
  }
}

std::vector<int64_t> axesOf(const Experiment& experiment, int rank) {
  std::vector<int64_t> axes = parseAxes(experiment.axes, rank);
  for (int64_t& axis : axes) axis = rank > 0 && wrapsAxes(*experiment.op, experiment) ? axis % rank : axis;
  return axes;
}

DType defaultStorage(const Experiment& experiment) {
  const auto first = experiment.inputs.find(firstInputOf(experiment));
  return first == experiment.inputs.end() ? DType::F32 : first->second.ownDtype();
}

Problem makeProblem(const Experiment& experiment, DType storage) {
  const OpHandle handle = experiment.op->isOpen ? experiment.op.taking(inputsOf(experiment)) : experiment.op;
  const Op& op = *handle;
  Problem problem{handle, {}, {}, experiment.keepDims, experiment.parameters};
  for (const auto& [name, spec] : experiment.inputs) {
    if (name == seedName || op.takes(name)) continue;
    throw Error("{} has no input '{}'; it takes {} and dy", op.name, excerpt(name),
                joined(op.inputs, ", ", [](const InputInfo& info) { return info.name; }));
  }
  const auto isSupplied = [&](const InputInfo& info) { return info.optional || problem.inputs.contains(info.name); };
  for (const InputInfo& info : op.inputs) {
    const auto spec = experiment.inputs.find(info.name);
    if (spec == experiment.inputs.end() && !info.optional) throw Error("{} needs the input {}", op.name, info.name);
    if (spec == experiment.inputs.end()) continue;
    if (info.isAdded) checkInputName(experiment, info.name);
    // The op's own words say more than a shape's formula that fails.
    if (info.optional && !info.shape.empty() && std::ranges::all_of(op.inputs, isSupplied)) checkProblem(problem);
    asEntry(info.name, [&] { addInput(problem, info, spec->second, storage); });
    if (problem.inputs.size() > 1 || op.axes == AxisUse::None) continue;
    asEntry("axis", [&] {
      problem.axes = axesOf(experiment, problem.first().rank());
      return problem.resolvedAxes();
    });
  }
  return problem;
}

void addSeed(Problem& problem, const Experiment& experiment, DType storage) {
  const auto dy = experiment.inputs.find(seedName);
  if (dy == experiment.inputs.end()) return;
  const Shape shape = compile(problem, problem.definition(), settle({}, {}, storage)).outputs[0].shape;
  asEntry(seedName, [&] {
    Tensor& given = problem.inputs[seedName] = realise(dy->second, storage, shape);
    if (dy->second.scheme) given = quantized(given, *dy->second.scheme, -1);
    if (!broadcastsTo(given.shape(), shape))
      throw Error("shape {} does not broadcast to y's {}", describe(given.shape()), describe(shape));
  });
}

Experiment withoutSchemes(Experiment experiment) {
  for (auto& [name, spec] : experiment.inputs) spec.scheme.reset();
  return experiment;
}

Experiment experimentOf(const Problem& problem) {
  const Axes axes = problem.resolvedAxes();
  Experiment experiment{problem.op.sibling(problem.op->name),
                        {},
                        axes.empty() ? "none" : joined(axes, ","),
                        problem.keepDims,
                        problem.parameters};
  for (const auto& [name, tensor] : problem.inputs)
    experiment.inputs[name] = {.source = tensor.copy(), .hasOwnDtype = true};
  return experiment;
}

}  // namespace ulp
