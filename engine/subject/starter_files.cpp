#include "engine/subject/starter_files.hpp"

#include <ranges>

#include "engine/subject/computed.hpp"
#include "engine/tensor/file.hpp"
#include "engine/vulkan/starter.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;

/// Only names of our own go into a shader.
std::string inShader(const std::string& name, size_t number) {
  static const std::set<std::string> usual{"x", "y", "a", "b", "weight", "bias", "mask", "labels"};
  return usual.contains(name) ? name : fmt::format("tensor{}", number);
}

/// `tensors` gets the real name behind each one in the shader.
RowPlan planFor(const Shape& shape, const Experiment& given, const Run& run,
                std::map<std::string, std::string>& tensors) {
  Experiment experiment{.op = given.op, .parameters = given.parameters};
  for (const InputInfo& input : inputsOf(given)) {
    if (!given.inputs.contains(input.name)) continue;
    const bool hasClasses = input.role == Role::Labels && !isFloatInput(makeProblem(given, DType::F32), input.name);
    const Pattern pattern =
        input.role == Role::Mask ? Pattern::Random : (hasClasses ? Pattern::Integers : Pattern::Uniform);
    experiment.inputs[input.name] = {Generator{pattern, {}, experiment.inputs.size()}};
  }
  experiment.inputs[firstInputOf(given)] = {Generator{Pattern::Normal, shape, given.inputs.size()}};
  supplyInputs(experiment);
  const Recipe recipe = recipeOf(*given.op, run);
  const Arithmetic arithmetic = settle(run.arithmetic, recipe, defaultStorage(given));
  const Problem problem = makeProblem(experiment, *arithmetic.storage);
  const Program program = compile(problem, recipe, arithmetic);
  RowPlan plan{makePlan({{program.outputs[0].value, program.outputs[0].storage}}, program.arithmetic), shape.back()};
  const auto call = [&](int buffer, const std::string& name) {
    tensors[plan.names[buffer] = inShader(name, buffer)] = name;
  };
  for (const auto [index, buffer] : std::views::enumerate(plan.plan.buffers)) {
    for (const auto& [name, tensor] : problem.inputs) {
      if (buffer.given && buffer.given.storage() == tensor.storage()) call(static_cast<int>(index), name);
    }
  }
  call(plan.plan.outputs[0].buffer, "y");
  return plan;
}

}  // namespace

fs::path writeStarter(const fs::path& folder, const Experiment& experiment, const Run& run) {
  if (run.computed() == nullptr) throw Error("only a recipe or a formula can be written as a shader");
  if (!experiment.op->huntShapes.empty()) throw Error("{}", notByRows);
  std::map<std::string, std::string> tensors;
  const std::string& op = experiment.op->name;
  const Starter starter =
      starterFor(planFor({7, 13}, experiment, run, tensors), planFor({5, 19}, experiment, run, tensors),
                 fmt::format("{} by the steps of {}", op, run.formula() != nullptr ? "a formula" : "a recipe"),
                 op + "_functions.glsl");
  const std::map<std::string, std::string> files{
      {op + ".comp", starter.shader},
      {op + "_functions.glsl", starter.library},
      {op + ".toml",
       fmt::format(
           "source = \"{}.comp\"\nbindings = [{}]\npush = [\"u32: columns\"]\ngroups = [\"rows\"]\n", op,
           joined(starter.bindings, ", ", [&](const std::string& name) { return '"' + tensors.at(name) + '"'; }))}};
  for (const std::string& name : std::views::keys(files)) {
    if (std::error_code absent; fs::exists(folder / name, absent))
      throw Error("{} exists already; choose another folder", (folder / name).string());
  }
  createFolder(folder);
  for (const auto& [name, text] : files) writeFile(folder / name, text);
  return folder / (op + ".toml");
}

}  // namespace ulp
