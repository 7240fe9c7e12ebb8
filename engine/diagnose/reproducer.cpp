#include "engine/diagnose/reproducer.hpp"

#include <cmath>

#include "engine/diagnose/cut.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/io/npy.hpp"
#include "engine/judge/judge.hpp"

namespace ulp {
namespace {

/// f32 holds the values of those that PyTorch lacks.
std::string torchName(DType dtype) {
  static const std::map<std::string_view, std::string_view> names{{"f64", "float64"},
                                                                  {"f16", "float16"},
                                                                  {"bf16", "bfloat16"},
                                                                  {"e4m3", "float8_e4m3fn"},
                                                                  {"e5m2", "float8_e5m2"},
                                                                  {"e4m3fnuz", "float8_e4m3fnuz"},
                                                                  {"e5m2fnuz", "float8_e5m2fnuz"},
                                                                  {"bool", "bool"},
                                                                  {"i32", "int64"}};
  return fmt::format("torch.{}", names.contains(nameOf(dtype)) ? names.at(nameOf(dtype)) : "float32");
}

std::string loading(const std::string& file, DType dtype) {
  return fmt::format("load(\"{}\", {})", file, torchName(dtype));
}

/// Whatever the text holds, it stays a comment.
std::string asComment(std::string_view text) {
  std::string lines = "#";
  size_t start = 0;
  for (const std::string_view word : split(text, ' ')) {
    if (lines.size() - start + word.size() > 100) start = (lines += "\n#").size();
    lines += " " + excerpt(word);
  }
  return lines + "\n";
}

std::string pythonNumber(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : fmt::format("float(\"{}\")", value);
}

std::string pythonValue(const Value& value) {
  if (value.isNone()) return "None";
  if (value.as<DType>() != nullptr) return torchName(value.dtype());
  if (value.as<Word>() != nullptr) return fmt::format("{:?}", value.word());
  if (value.as<Values>() != nullptr) return "(" + joined(value.items(), ", ", pythonValue) + ")";
  return pythonNumber(value.number());
}

/// Each input in the shape that the recipe sees, so that it broadcasts the same way.
std::string argumentLines(const Problem& problem, const Program& program) {
  std::string lines;
  for (const InputInfo& info : problem.op->inputs) {
    if (!problem.inputs.contains(info.name)) {
      lines += info.name + " = None\n";
      continue;
    }
    const bool whole = info.role != Role::Mask && !isFloatInput(problem, info.name);
    // The user's name could be a word of Python, or one of this script.
    lines += fmt::format("{}{} = {}", info.isAdded ? "input_" : "", info.name,
                         loading(info.name, whole ? DType::Index : problem.inputs.at(info.name).dtype()));
    lines += info.role == Role::PerAxis
                 ? fmt::format(".reshape({})\n", describe(program.scope.at(info.name).tensor()->shape))
                 : "\n";
  }
  if (const Axes axes = problem.resolvedAxes(); problem.op->axes != AxisUse::None)
    lines += axes.size() == 1 ? fmt::format("dim = {}\n", axes[0])
                              : fmt::format("dim = {}\n", describe({axes.begin(), axes.end()}));
  for (const ParameterInfo& parameter : problem.op->parameters) {
    const Value& value = program.scope.at(parameter.name);
    if (!problem.op->pytorch.contains(parameter.name)) continue;
    lines += fmt::format("{} = {}\n", parameter.name, pythonValue(value));
  }
  return lines;
}

std::string expectedLines(const Problem& problem, const Program& program, const std::string& output) {
  const bool plain = !program.scope.contains("derivative") || program.scope.at("derivative").number() == 0;
  if (problem.op->pytorch.empty() || !plain) return "";
  std::vector<std::string> floats;
  for (const auto& entry : program.floatInputs(problem)) {
    if (entry.first != seedName) floats.push_back(entry.first);
  }
  std::string lines = fmt::format(
      "\n# PyTorch's own answer, in f64.\n[{0}] = [t.double().requires_grad_() for t in [{0}]]\n", joined(floats));
  const std::vector<std::string_view> steps = split(trimmed(problem.op->pytorch), '\n');
  for (const std::string_view step : std::span(steps).first(steps.size() - 1)) lines += fmt::format("{}\n", step);
  if (problem.op->axes != AxisUse::None && problem.resolvedAxes().empty()) {
    // To PyTorch an empty list of axes means all of them, so each element gets an axis of its own.
    lines +=
        fmt::format("y = (lambda {0}, dim: {1})({0}.unsqueeze(-1), -1)\n", problem.op->inputs[0].name, steps.back());
  } else {
    lines += fmt::format("y = {}\n", steps.back());
  }
  if (!problem.op->isResult(output)) {
    lines += fmt::format("y = y.reshape({})\ny.backward({}.expand_as(y))\n", describe(program.outputs[0].shape),
                         loading(seedName, DType::F64));
  }
  return lines + fmt::format("print(\"PyTorch, f64:\", {}.reshape(got.shape)[worst].item())\n",
                             problem.op->isResult(output) ? output : output.substr(1) + ".grad");
}

std::string wholeTestLines(const WholeTest& test, const std::string& name) {
  return fmt::format(R"(
# Errors that are each allowed may still be too much together.
weights = {}
terms = (weights * (got.double() - {}))[weights != 0]
assert terms.{}() <= {}, "together, the errors are not those of a sound kernel"
)",
                     loading(name + "_weights", DType::F64), loading(name + "_centres", DType::F64),
                     test.kind == WholeTest::Kind::Size ? "norm" : "sum", pythonNumber(test.limit));
}

/// `values` on the test's box, and zeros around it.
Tensor spreadOut(const std::vector<double>& values, const WholeTest& test, const Reference::Output& output) {
  const Tensor whole(DType::F64, output.value->shape, std::vector<double>(sizeOf(output.shape)));
  const Tensor part = whole.sliced(test.box);
  for (int64_t element = 0; element < part.size(); ++element) part.set(element, values[element]);
  return whole.reshaped(output.shape);
}

/// The same box in a shape that has further axes of extent 1.
Box boxWithin(const Shape& longer, const Box& box, const Shape& shape) {
  Box result = wholeBox(longer);
  for (size_t axis = 0, own = 0; axis < longer.size(); ++axis) {
    while (own < shape.size() && shape[own] == 1) ++own;
    if (longer[axis] != 1) result[axis] = box[own++];
  }
  return result;
}

std::string scriptFor(const RunResult& result, const Cut& cut, const Tensor& got, const WholeTest* test) {
  const DType dtype = result.storageOf(result.culpritOutput);
  const Program program = compileInF64(cut.problem, *result.arithmetic.storage);
  const std::string& name = program.outputs[result.culpritOutput].name;
  std::string script = asComment(fmt::format("{} in {} is judged {}: {}", cut.problem.op->name, nameOf(dtype),
                                             verdictNames[result.verdict], result.explanation));
  script += fmt::format(
      R"(# This is the part {}[{}] of that.
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F


def load(name, dtype):
    return torch.from_numpy(np.load(Path(__file__).parent / f"{{name}}.npy")).to(dtype)


{}
got = {}  # call your kernel here to test it afresh
true = {}
allowed = {}  # what each element may be off by

worst = tuple({})
print("got:         ", got[worst].item())
print("true:        ", true[worst].item())
{}
same = (got.double() == true) | (got.isnan() & true.isnan())
right = ((got.double() - true).abs() <= allowed) | (same & (allowed >= 0)) | allowed.isinf()
assert right.all(), f"{{(~right).sum().item()}} of {{got.numel()}} elements are over their budget"
{})",
      name,
      joined(cut.box, ", ",
             [](const Range& range) { return fmt::format("{}:{}", range.start, range.start + range.count); }),
      argumentLines(cut.problem, program), loading(name + "_got", got.dtype()), loading(name + "_true", DType::F64),
      loading(name + "_allowed", DType::F64), describe(unravel(cut.element, got.shape())),
      expectedLines(cut.problem, program, name), test != nullptr ? wholeTestLines(*test, name) : "");
  return script;
}

}  // namespace

Cut cutFor(const RunResult& result, const std::stop_token& stop) {
  // One slice could not show what a test of many found.
  const int64_t enough = result.tallies[result.culpritOutput].failedTest ? maxElements : 0;
  return cutAround(result.setting->problem, *result.arithmetic.storage, result.culpritOutput, *result.focus(), enough,
                   stop);
}

Experiment experimentOn(const Cut& cut, const RunResult& result) {
  Experiment small = experimentOf(cut.problem);
  small.runs = {result.run};
  small.runs[0].arithmetic.storage = result.arithmetic.storage;
  if (subjectOf(result.run)->followsInputs()) return small;
  const Tensor got = result.outputs[result.culpritOutput].sliced(cut.box).copy();
  small.runs[0].subject = Recorded{
      {{result.setting->reference.outputs()[result.culpritOutput].name, {.source = got, .hasOwnDtype = true}}}};
  return small;
}

std::string writeReproducer(const std::filesystem::path& folder, const Experiment& experiment, const RunResult& result,
                            Verdict accepted, const std::stop_token& stop) {
  if (!result.focus()) throw Error("there is no element to reproduce");
  const size_t output = result.culpritOutput;
  const Tally& tally = result.tallies[output];
  const WholeTest* test = tally.failedTest && tally.verdict > accepted ? &*tally.failedTest : nullptr;
  const Cut cut = cutFor(result, stop);
  const Reference::Output& whole = result.setting->reference.outputs()[output];
  const std::string& name = whole.name;
  const Tensor got = result.outputs[output].sliced(cut.box).copy();
  const Terms terms = termsOn(*result.setting, result.candidateOf(output), tally,
                              boxWithin(whole.value->shape, cut.box, whole.shape), accepted, stop);

  std::map<std::string, Tensor> tensors = cut.problem.inputs;
  tensors.insert({{name + "_got", got},
                  {name + "_true", terms.truth.reshaped(got.shape())},
                  {name + "_allowed", terms.allowed.reshaped(got.shape())}});
  if (test != nullptr)
    tensors.insert({{name + "_weights", spreadOut(test->weights, *test, whole)},
                    {name + "_centres", spreadOut(test->centres, *test, whole)}});
  std::map<std::filesystem::path, Tensor> files;  // all are named first, so that a refusal leaves nothing written
  for (const auto& [stem, tensor] : tensors) files[placeToWrite(experiment, folder, stem)] = tensor;
  createFolder(folder);
  for (const auto& [path, tensor] : files) writeNpy(path, tensor);

  saveExperiment(folder / "slice.ulpscope", experimentOn(cut, result));
  writeFile(folder / "reproduce.py", scriptFor(result, cut, got, test));
  return fmt::format("Cut {} from {} to {}; run {}", name, describe(result.outputs[output].shape()),
                     describe(got.shape()), (folder / "reproduce.py").string());
}

}  // namespace ulp
