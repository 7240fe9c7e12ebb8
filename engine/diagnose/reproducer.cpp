#include "engine/diagnose/reproducer.hpp"

#include <cmath>

#include "engine/diagnose/cut.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/io/npy.hpp"

namespace ulp {
namespace {

constexpr std::array<std::string_view, 8> torchDtypes{"float64",       "float32",     "float16", "bfloat16",
                                                      "float8_e4m3fn", "float8_e5m2", "bool",    "int64"};

std::string loading(const std::string& file, DType dtype) {
  return fmt::format("load(\"{}\", torch.{})", file, torchDtypes.at(static_cast<size_t>(dtype)));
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

/// Each input in the shape that the recipe sees, so that it broadcasts the same way.
std::string argumentLines(const Problem& problem, const Program& program) {
  std::string lines;
  for (const InputInfo& info : problem.op->inputs) {
    if (!problem.inputs.contains(info.name)) {
      lines += info.name + " = None\n";
      continue;
    }
    const bool whole = info.role != Role::Mask && !isFloatInput(problem, info.name);
    lines += fmt::format("{} = {}", info.name,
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
    if (problem.op->pytorch.find(parameter.name) != std::string::npos)
      lines += fmt::format("{} = {}\n", parameter.name, pythonNumber(value.number()));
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
  std::string lines =
      fmt::format("\n# PyTorch's own answer, in f64.\n[{0}] = [t.double().requires_grad_() for t in [{0}]]\ny = {1}\n",
                  joined(floats), problem.op->pytorch);
  if (output != "y") {
    lines += fmt::format("y = y.reshape({})\ny.backward({}.expand_as(y))\n", describe(program.outputs[0].shape),
                         loading(seedName, DType::F64));
  }
  return lines + fmt::format("print(\"PyTorch, f64:\", {}.reshape(got.shape)[worst].item())\n",
                             output == "y" ? "y" : output.substr(1) + ".grad");
}

std::string scriptFor(const RunResult& result, const Cut& cut, const Tensor& got, const Truth& truth) {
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
allowed = {}  # what a sound algorithm may lose

worst = tuple({})
print("got:         ", got[worst].item())
print("true:        ", true[worst].item())
{}
right = ((got.double() - true).abs() <= allowed) | (got.double() == true.to(got.dtype).double()) | (got.isnan() & true.isnan())
assert right.all(), f"{{(~right).sum().item()}} of {{got.numel()}} elements are over their budget"
)",
      name,
      joined(cut.box, ", ",
             [](const Range& range) { return fmt::format("{}:{}", range.start, range.start + range.count); }),
      argumentLines(cut.problem, program), loading(name + "_got", got.dtype()), loading(name + "_true", DType::F64),
      loading(name + "_allowed", DType::F64), describe(unravel(cut.element, truth.value.shape())),
      expectedLines(cut.problem, program, name));
  return script;
}

}  // namespace

std::string writeReproducer(const std::filesystem::path& folder, const Experiment& experiment, const RunResult& result,
                            const std::stop_token& stop) {
  if (!result.focus()) throw Error("there is no element to reproduce");
  const DType storage = *result.arithmetic.storage;
  const size_t output = result.culpritOutput;
  const Cut cut = cutAround(result.setting->problem, storage, output, *result.focus(), 0, stop);
  const Reference reference(cut.problem, storage);
  const std::string& name = reference.outputs()[output].name;
  const Tensor got = result.outputs[output].sliced(cut.box).copy();
  const Truth truth =
      judge(reference, {{output, got, result.storageOf(output), reference.working()}}, true, stop).truths[output];
  for (int64_t element = 0; element < got.size(); ++element)
    truth.budget.set(element, truth.budget.at(element) + ulpAt(result.storageOf(output), truth.value.at(element)) / 2);

  std::map<std::string, Tensor> tensors = cut.problem.inputs;
  tensors.insert({{name + "_got", got}, {name + "_true", truth.value}, {name + "_allowed", truth.budget}});
  std::map<std::filesystem::path, Tensor> files;  // all are named first, so that a refusal leaves nothing written
  for (const auto& [stem, tensor] : tensors) files[placeToWrite(experiment, folder, stem)] = tensor;
  createFolder(folder);
  for (const auto& [path, tensor] : files) writeNpy(path, tensor);

  Experiment small = experimentOf(cut.problem);
  small.runs = {result.run};
  small.runs[0].arithmetic.storage = storage;
  if (!subjectOf(result.run)->followsInputs())
    small.runs[0].subject = Recorded{{{name, {.source = got, .hasOwnDtype = true}}}};
  saveExperiment(folder / "slice.ulpscope", small);
  writeFile(folder / "reproduce.py", scriptFor(result, cut, got, truth));
  return fmt::format("Cut {} from {} to {}; run {}", name, describe(result.outputs[output].shape()),
                     describe(got.shape()), (folder / "reproduce.py").string());
}

}  // namespace ulp
