#include "tests/support/support.hpp"

#include "engine/graph/build.hpp"

namespace ulp::test {

std::vector<Run> everyBackend(const Run& run) {
  std::vector<Run> runs{run, run};
  runs[1].backend = Backend::Vulkan;
  return runs;
}

InputSpec given(const Tensor& tensor) { return {tensor, "given"}; }

Experiment experimentOf(const std::string& op, const std::map<std::string, std::string>& sources,
                        std::vector<Run> runs) {
  Experiment experiment{.op = op, .runs = std::move(runs)};
  for (const auto& [name, source] : sources) experiment.inputs[name] = parseSource(source);
  return experiment;
}

RunResult resultOf(const Experiment& experiment) {
  RunResult result = inspect(experiment).at(0);
  if (!result.ran()) throw Error("{}", result.failure);
  return result;
}

Tensor evaluateFormula(const std::string& formula, const std::map<std::string, Tensor>& tensors, const Run& run) {
  const DType dtype = run.arithmetic.compute.value_or(tensors.begin()->second.dtype());
  Scope scope;
  for (const auto& [name, tensor] : tensors) scope[name] = input(tensor, tensor.dtype());
  const Syntax syntax = parseExpression(formula);
  const Expr value = interpret(syntax, scope, {dtype, dtype, {-1}, run.arithmetic.foldScalars}).tensor();
  return prepare({{value, value->dtype}}, run.arithmetic, run)->run({}).outputs[0];
}

Tensor normalTensor(const Shape& shape, DType dtype, uint64_t seed, double scale) {
  return generate({.seed = seed, .scale = scale}, shape, dtype);
}

std::string errorOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string differenceOf(const std::vector<double>& got, const std::vector<double>& wanted) {
  if (got.size() != wanted.size()) return fmt::format("{} values in place of {}", got.size(), wanted.size());
  const auto [ours, theirs] = std::ranges::mismatch(got, wanted, sameValue);
  return ours == got.end() ? "" : fmt::format("element {} is {} in place of {}", ours - got.begin(), *ours, *theirs);
}

QString dataPath(const QString& name) { return ULPSCOPE_SOURCE_DIR "/tests/data/" + name; }
QString mnistPath() { return ULPSCOPE_SOURCE_DIR "/../shared/data/mnist_logits.npy"; }

}  // namespace ulp::test
