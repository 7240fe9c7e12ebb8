#include "engine/experiment/experiment_toml.hpp"

#include "engine/io/literal.hpp"

namespace ulp {
namespace {

using TensorSource = std::function<Tensor(const std::string&)>;

constexpr Names<Edit::Kind, 5> editNames{"edit", {"cell", "slice", "largest", "subnormals", "offset"}};

Tensor asColumnMajor(const Tensor& tensor) {
  Axes reversed = allAxes(tensor.rank());
  std::ranges::reverse(reversed);
  return tensor.viewed(tensor.layout().permuted(reversed)).copy().viewed(Layout::columnMajor(tensor.shape()));
}

InputSpec sourceIn(const std::string& text) {
  const auto generator = parseGenerator(text);
  return generator ? InputSpec{*generator} : InputSpec{parseLiteral(text)};
}

InputSpec readInput(const toml::node& node, std::string_view name, const TensorSource& tensorNamed) {
  if (node.is_string()) return sourceIn(valueOf<std::string>(node, name));
  const toml::table& table = withKeys(tableOf(node, name), {"source", "tensor", "column_major", "own_dtype", "integers",
                                                            "path", "part", "note", "view", "edits", "quantize"});
  InputSpec spec = table.contains("tensor") && tensorNamed ? InputSpec{tensorNamed(textAt(table, "tensor"))}
                                                           : sourceIn(textAt(table, "source"));
  if (auto* tensor = std::get_if<Tensor>(&spec.source); tensor != nullptr && valueAt<bool>(table, "column_major"))
    *tensor = asColumnMajor(*tensor);
  spec.hasOwnDtype = valueAt<bool>(table, "own_dtype") && std::holds_alternative<Tensor>(spec.source);
  spec.integers = IntegerType::named(textAt(table, "integers"));
  if (table.contains("integers") && !spec.integers) throw Error("'integers' names no type from i8 to u64");
  spec.path = textAt(table, "path");
  spec.part = textAt(table, "part");
  spec.note = textAt(table, "note");
  spec.view = textAt(table, "view");
  if (table.contains("quantize")) spec.scheme = Scheme::parse(textAt(table, "quantize"));
  for (const toml::node& item : arrayAt(table, "edits")) {
    const toml::table& edit = withKeys(tableOf(item, "edits"), {"kind", "at", "value", "axes"});
    const Tensor value = parseLiteral(textAt(edit, "value", "0"));
    if (value.size() != 1) throw Error("an edit's value is one number");
    spec.edits.push_back(
        {editNames.parse(textAt(edit, "kind")), listAt<int64_t>(edit, "at"), value.at(0), listAt<int>(edit, "axes")});
  }
  return spec;
}

template <class List>
toml::array arrayOf(const List& list) {
  toml::array array;
  for (const int64_t item : list) array.push_back(item);
  return array;
}

toml::table writeInput(const InputSpec& spec, const std::string& name, std::map<std::string, Tensor>& tensors) {
  toml::table table;
  if (const auto* tensor = std::get_if<Tensor>(&spec.source)) {
    tensors[name] = *tensor;
    table = toml::table{
        {"tensor", name}, {"column_major", !tensor->layout().isRowMajor()}, {"own_dtype", spec.hasOwnDtype}};
    if (spec.integers) table.insert("integers", spec.integers->name());
  } else {
    table.insert("source", formatGenerator(std::get<Generator>(spec.source)));
  }
  for (const auto& [key, text] :
       {std::pair("path", spec.path), {"part", spec.part}, {"note", spec.note}, {"view", spec.view}}) {
    if (!text.empty()) table.insert(key, text);
  }
  if (spec.scheme) table.insert("quantize", spec.scheme->name());
  toml::array edits;
  for (const Edit& edit : spec.edits) {
    edits.push_back(toml::table{{"kind", editNames[edit.kind]},
                                {"at", arrayOf(edit.at)},
                                {"value", fmt::format("{}", edit.value)},
                                {"axes", arrayOf(edit.axes)}});
  }
  if (!edits.empty()) table.insert("edits", edits);
  return table;
}

void applyToRun(RunSettings& run, const toml::table& table, const TensorSource& tensorNamed) {
  withKeys(table, {"recipe", "formula", "dtype", "compute", "accumulate", "sum", "flush_to_zero", "fold_scalars",
                   "round", "tensor_core", "backend", "math", "device", "got", "name", "shader", "command"});
  const auto choose = [&](auto& target, std::string_view key, const auto& names) {
    if (table.contains(key)) target = names.parse(textAt(table, key));
  };
  if (table.contains("recipe")) run.formula.reset();
  run.recipe = textAt(table, "recipe", run.recipe);
  if (table.contains("formula")) run.formula = textAt(table, "formula");
  run.name = textAt(table, "name", run.name);
  if (table.contains("shader")) run.foreign = {.code = Foreign::Shader{textAt(table, "shader")}, .isTrusted = false};
  if (table.contains("command")) run.foreign = {.code = Foreign::Command{textAt(table, "command")}, .isTrusted = false};
  Arithmetic& arithmetic = run.arithmetic;
  choose(arithmetic.storage, "dtype", floatNames);
  choose(arithmetic.compute, "compute", floatNames);
  choose(arithmetic.accumulate, "accumulate", floatNames);
  choose(arithmetic.order, "sum", sumOrderNames);
  choose(arithmetic.rounding, "round", roundingNames);
  if (table.contains("tensor_core")) arithmetic.tensorCore = TensorCore::parse(textAt(table, "tensor_core"));
  arithmetic.flushToZero = valueAt(table, "flush_to_zero", arithmetic.flushToZero);
  arithmetic.foldScalars = valueAt(table, "fold_scalars", arithmetic.foldScalars);
  choose(run.computed.backend, "backend", backendNames);
  choose(run.computed.vulkan.math, "math", mathNames);
  if (table.contains("device")) run.computed.vulkan.device = valueAt<int>(table, "device");
  for (const auto& [name, node] : tableAt(table, "got"))
    run.recorded.outputs[std::string(name.str())] = readInput(node, name.str(), tensorNamed);
}

toml::table writeRun(const RunSettings& run, const std::string& letter, std::map<std::string, Tensor>& tensors) {
  const Arithmetic& arithmetic = run.arithmetic;
  toml::table table{{"recipe", run.recipe},
                    {"backend", backendNames[run.computed.backend]},
                    {"math", mathNames[run.computed.vulkan.math]},
                    {"flush_to_zero", arithmetic.flushToZero},
                    {"fold_scalars", arithmetic.foldScalars}};
  if (run.formula) table.insert("formula", *run.formula);
  if (run.foreign) {
    if (std::holds_alternative<Foreign::Function>(run.foreign->code))
      throw Error("a run of a function cannot be saved");
    if (const auto* shader = std::get_if<Foreign::Shader>(&run.foreign->code)) table.insert("shader", shader->path);
    if (const auto* command = std::get_if<Foreign::Command>(&run.foreign->code)) table.insert("command", command->line);
  }
  if (!run.name.empty()) table.insert("name", run.name);
  for (const auto& [key, dtype] : {std::pair("dtype", arithmetic.storage),
                                   {"compute", arithmetic.compute},
                                   {"accumulate", arithmetic.accumulate}}) {
    if (dtype) table.insert(key, nameOf(*dtype));
  }
  if (arithmetic.order) table.insert("sum", sumOrderNames[*arithmetic.order]);
  if (arithmetic.rounding != Rounding::Nearest) table.insert("round", roundingNames[arithmetic.rounding]);
  if (arithmetic.tensorCore) table.insert("tensor_core", arithmetic.tensorCore->name());
  if (run.computed.vulkan.device) table.insert("device", *run.computed.vulkan.device);
  toml::table got;
  for (const auto& [name, spec] : run.recorded.outputs)
    got.insert(name, writeInput(spec, fmt::format("{}.{}", letter, name), tensors));
  if (!got.empty()) table.insert("got", got);
  return table;
}

}  // namespace

void applySettings(Experiment& experiment, const toml::table& table, const TensorSource& tensorNamed) {
  withKeys(table, {"op", "axis", "keepdims", "parameters", "inputs", "runs"});
  experiment.op = experiment.op.sibling(textAt(table, "op", experiment.op->name));
  experiment.axes = textAt(table, "axis", experiment.axes);
  experiment.keepDims = valueAt(table, "keepdims", experiment.keepDims);
  for (const auto& [name, value] : tableAt(table, "parameters"))
    experiment.parameters[std::string(name.str())] = valueOf<std::string>(value, name.str());
  for (const auto& [name, node] : tableAt(table, "inputs"))
    experiment.inputs[std::string(name.str())] = readInput(node, name.str(), tensorNamed);
  for (const auto& [letter, node] : tableAt(table, "runs")) {
    const int index = letter.length() == 1 ? letter.str()[0] - 'A' : -1;
    if (index < 0 || index >= mostRuns)
      throw Error("a run is named by one of the first {} capital letters, not '{}'", mostRuns, excerpt(letter.str()));
    experiment.runs.resize(std::max<size_t>(experiment.runs.size(), index + 1));
    RunSettings run = RunSettings::of(experiment.runs[index]);
    applyToRun(run, tableOf(node, letter.str()), tensorNamed);
    run.recipe = experiment.op->recipe(run.recipe).name;
    experiment.runs[index] = run.run();
  }
  if (experiment.runs.empty()) throw Error("the experiment has no run");
}

toml::table settingsOf(const Experiment& experiment, std::map<std::string, Tensor>& tensors) {
  toml::table parameters;
  toml::table inputs;
  toml::table runs;
  for (const auto& [name, value] : experiment.parameters) parameters.insert(name, value);
  for (const auto& [name, spec] : experiment.inputs) inputs.insert(name, writeInput(spec, name, tensors));
  for (const Run& run : experiment.runs) {
    const std::string letter = letterOfRun(runs.size());
    runs.insert(letter, writeRun(RunSettings::of(run), letter, tensors));
  }
  return toml::table{{"op", experiment.op->name}, {"axis", experiment.axes}, {"keepdims", experiment.keepDims},
                     {"parameters", parameters},  {"inputs", inputs},        {"runs", runs}};
}

}  // namespace ulp
