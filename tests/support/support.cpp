#include "tests/support/support.hpp"

#include <QFile>

#include "engine/graph/build.hpp"
#include "engine/io/tensor_file.hpp"

namespace ulp::test {

std::vector<Run> everyBackend(const Run& run) {
  std::vector<Run> runs{run, run};
  std::get<Computed>(runs[1].subject).backend = Backend::Vulkan;
  return runs;
}

InputSpec given(const Tensor& tensor) { return {.source = tensor, .hasOwnDtype = true}; }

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
  return prepare({{value, value->dtype}}, run.arithmetic, *run.computed())->run({}).outputs[0];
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

std::vector<double> valuesIn(const QString& path, const std::string& part) {
  return readTensor(path.toStdString(), part).tensor.values();
}

void writeBytes(const QString& path, const QByteArray& bytes) {
  QFile file(path);
  if (!file.open(QIODevice::WriteOnly) || file.write(bytes) != bytes.size())
    throw Error("cannot write {}", path.toStdString());
}

QByteArray bytesIn(const QString& path) {
  QFile file(path);
  if (!file.open(QIODevice::ReadOnly)) throw Error("cannot read {}", path.toStdString());
  return file.readAll();
}

QString dataPath(const QString& name) { return ULPSCOPE_SOURCE_DIR "/tests/data/" + name; }
QString publishedPath(const QString& name) { return ULPSCOPE_SOURCE_DIR "/../shared/data/" + name; }

}  // namespace ulp::test
