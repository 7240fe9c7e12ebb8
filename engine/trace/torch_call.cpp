#include "engine/trace/torch_call.hpp"

#include <ranges>

namespace ulp {
namespace {

/// Nothing if it names an argument that the call lacks, or a tensor.
std::optional<std::string> filledIn(std::string pattern, const TorchCall& call) {
  for (const auto& [name, word] : call.words)
    pattern = replaced(pattern, fmt::format("{{{}}}", name), replaced(replaced(word, "[", "("), "]", ")"));
  return pattern.contains('{') ? std::nullopt : std::optional(pattern);
}

bool holds(const TorchCall& call, const std::string& argument, const std::string& wanted) {
  if (!call.words.contains(argument)) return wanted == "None" && !call.operands.contains(argument);
  const std::string& word = call.words.at(argument);
  return word == wanted || (parseNumber(word) && parseNumber(word) == parseNumber(wanted));
}

std::string axesOf(const TorchForm& form, const TorchCall& call) {
  if (call.words.contains(form.trailing))
    return joined(std::views::iota(-std::ssize(parseShape(call.words.at(form.trailing))), 0), ",");
  const std::string axes = filledIn(form.axes, call).value_or("()");
  return axes == "()" || axes == "None" ? "all" : axes;
}

/// The narrowest dtype that holds them all. Nothing if that is due to a lone number, which PyTorch may round or not.
std::optional<DType> commonDtype(const std::vector<Tensor>& tensors) {
  const auto widest = [](auto&& some) {
    return std::ranges::fold_left_first(some | std::views::transform(&Tensor::dtype), [](DType a, DType b) {
      return fitsIn(a, b) ? b : (fitsIn(b, a) ? a : DType::F32);
    });
  };
  const std::optional<DType> shaped = widest(tensors | std::views::filter(&Tensor::rank));
  return !shaped || shaped == widest(tensors) ? widest(tensors) : std::nullopt;
}

std::optional<Translation> translated(const TorchCall& call, const OpHandle& op, const TorchForm& form) {
  if (!std::ranges::all_of(form.demands, [&](const auto& demand) { return holds(call, demand.first, demand.second); }))
    return std::nullopt;
  Experiment experiment{op, {}, axesOf(form, call)};
  std::vector<Tensor> floats;
  for (const auto& [name, argument] : form.inputs) {
    const auto info = std::ranges::find(op->inputs, name, &InputInfo::name);
    const bool isSeed = info == op->inputs.end();
    if (!call.operands.contains(argument)) {
      if (isSeed || !info->optional || op->isOpen || !holds(call, argument, "None")) return std::nullopt;
      continue;
    }
    const TorchCall::Operand& operand = call.operands.at(argument);
    if (isFloat(operand.tensor().dtype())) {
      floats.push_back(operand.tensor());
    } else if (isSeed || info->holdsFloats()) {
      return std::nullopt;
    }
    experiment.inputs[name] = operand.spec;
  }
  for (const auto& [name, pattern] : form.parameters) {
    const std::optional<std::string> value = filledIn(pattern, call);
    if (!value) return std::nullopt;
    const ParameterInfo& info = *std::ranges::find(op->parameters, name, &ParameterInfo::name);
    const bool picks = info.choices.size() > 1 && (value == "false" || value == "true");
    // A default that follows from the inputs is the usual one. A fixed one, such as an eps, may differ from PyTorch's.
    if (value == "None" && !parseNumber(info.fallback)) continue;
    experiment.parameters[name] = picks ? info.choices[value == "true" ? 1 : 0] : *value;
  }
  RunSettings run{.name = "PyTorch"};
  if (op->isOpen) run.formula = filledIn(form.formula, call);
  if (op->isOpen && !run.formula) return std::nullopt;
  std::vector<size_t> results;
  for (size_t index = 0; index < std::min(form.outputs.size(), call.results.size()); ++index) {
    const Tensor& got = call.results[index].got;
    if (!got || form.outputs[index].empty()) continue;
    run.recorded.outputs[form.outputs[index]] = {.source = got, .hasOwnDtype = true};
    floats.push_back(got);
    results.push_back(index);
  }
  run.arithmetic.storage = commonDtype(floats);
  if (results.empty() || !run.arithmetic.storage) return std::nullopt;
  // A formula has no witness to say which of its steps a library may keep narrow.
  if (op->isOpen && isNarrow(*run.arithmetic.storage)) run.arithmetic.compute = run.arithmetic.storage;
  experiment.runs = {run.run()};
  return Translation{experiment, results};
}

}  // namespace

std::optional<Translation> translate(const TorchCall& call, const Catalog& catalog) {
  // An operator that works in place ends in _.
  const std::string name = call.name.substr(0, call.name.find_last_not_of('_') + 1);
  for (const std::string& op : catalog.names()) {
    for (const TorchForm& form : catalog.find(op)->torchForms) {
      if (!std::ranges::contains(form.operators, name)) continue;
      if (auto translation = translated(call, {op, catalog}, form)) return translation;
    }
  }
  return std::nullopt;
}

}  // namespace ulp
