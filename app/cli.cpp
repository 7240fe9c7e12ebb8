#include <nlohmann/json.hpp>

#include "app/options.hpp"
#include "engine/analysis/cure.hpp"
#include "engine/analysis/edges.hpp"
#include "engine/analysis/steps.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/npy.hpp"

namespace ulp {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t mostPrinted = 64;

/// Every verb answers in both forms.
struct Report {
  std::string text;
  Json json;
};

void save(const Command& command, const std::string& name, const Tensor& tensor) {
  if (command.outputFolder.empty()) return;
  std::error_code failure;
  std::filesystem::create_directories(command.outputFolder, failure);
  if (failure) throw Error("cannot create {}: {}", command.outputFolder, failure.message());
  writeNpy(std::filesystem::path(command.outputFolder) / (name + ".npy"), tensor);
}

Report describeTensor(const std::string& name, const Tensor& tensor) {
  const Summary summary = summarise(tensor);
  Report report{fmt::format("{}: {} {}", name, nameOf(tensor.dtype()), describe(tensor.shape())),
                {{"dtype", nameOf(tensor.dtype())},
                 {"shape", tensor.shape()},
                 {"min", summary.lowest},
                 {"max", summary.highest},
                 {"nan", summary.nans},
                 {"posinf", summary.positiveInfinities},
                 {"neginf", summary.negativeInfinities}}};
  if (summary.lowest <= summary.highest) {
    report.text += fmt::format(", from {} to {}", shortestDecimal(tensor.dtype(), summary.lowest),
                               shortestDecimal(tensor.dtype(), summary.highest));
  }
  for (const std::string& special : specialCounts(summary)) report.text += ", " + special;
  report.text += tensor.size() > 0 && tensor.size() <= mostPrinted ? "\n" + formatLiteral(tensor) + "\n" : "\n";
  return report;
}

void addSteps(Report& report, const Experiment& experiment, const RunResult& result) {
  if (!result.program) throw Error("the reference has no steps to show");
  report.text += fmt::format("  {:>10} {:>10}  step\n", "ULP made", "inherited");
  for (const StepReport& step : analyseSteps(result, result.culpritOutput, result.focus().value_or(0))) {
    report.text += fmt::format("{} {:>10} {:>10}  {}{}{}\n", step.atFault ? '>' : ' ', formatUlps(step.madeUlps),
                               formatUlps(step.inheritedUlps), step.label.derived ? "gradient of " : "",
                               excerpt(step.label.source), step.events.empty() ? "" : "  <- " + step.events);
    report.json["steps"].push_back({{"source", step.label.source},
                                    {"derived", step.label.derived},
                                    {"at_fault", step.atFault},
                                    {"made_ulp", step.madeUlps},
                                    {"inherited_ulp", step.inheritedUlps},
                                    {"events", step.events}});
  }
  for (const Cure& cure : findCures(experiment, result)) {
    report.text += fmt::format("with {}: {}\n", cure.description, verdictNames[cure.verdict]);
    report.json["cures"].push_back(
        {{"description", cure.description}, {"verdict", verdictNames[cure.verdict]}, {"formula", cure.run.formula}});
  }
}

Report edges(const Experiment& experiment) {
  Report report;
  for (const EdgeCase& edge : tryEdgeCases(opNamed(experiment.op), experiment.runs[0])) {
    report.text += edge.name + (edge.refusal.empty() ? "" : ": " + edge.refusal) + "\n";
    for (const RunResult& result : edge.results) {
      Json& cell = report.json["edges"][edge.name][result.run.recipe];
      std::string outcome = result.failure;
      if (result.ran()) {
        const auto [verdict, gradient] = worstGradient(result);
        cell = {{"value", gistOf(result.outputs[0])},
                {"gradient", gistOf(gradient)},
                {"verdict", verdictNames[result.verdict]}};
        outcome = fmt::format("value {:<10}{:<12}gradient {:<10}{}", gistOf(result.outputs[0]),
                              verdictNames[result.tallies[0].verdict], gistOf(gradient), verdictNames[verdict]);
      } else {
        cell = {{"refusal", result.failure}};
      }
      report.text += fmt::format("  {:<17}{}\n", result.run.recipe, outcome);
    }
  }
  return report;
}

Report sweepReport(const Command& command) {
  const std::vector<SweepPoint> points = sweep(command.experiment, command.knob)[0];
  if (std::isnan(points[0].maxUlps))
    throw Error("{}", inspect(turned(command.experiment, command.knob, points[0].setting))[0].failure);
  const std::string summary = describeBreak(points, command.knob);
  Report report{fmt::format("{}\n{:>10} {:>12}\n", summary, knobNames[command.knob], "largest ULP"),
                {{"explanation", summary}}};
  for (const SweepPoint& point : points) {
    const std::string_view verdict = std::isnan(point.maxUlps) ? "did not run" : verdictNames[point.verdict];
    report.text += fmt::format("{:>10} {:>12}  {}\n", point.setting, formatUlps(point.maxUlps), verdict);
    report.json["points"].push_back(
        {{knobNames[command.knob], point.setting}, {"max_ulp", point.maxUlps}, {"verdict", verdict}});
  }
  return report;
}

Report run(const Command& command) {
  limitThreads(command.threads);
  const RunResult result = inspect(command.experiment, {false, command.repeat})[0];
  if (!result.ran()) throw Error("{}", result.failure);
  const std::string recipe = result.run.formula.empty() ? result.run.recipe : "formula";
  const std::string_view backend = backendNames[result.run.backend];
  Report report{
      fmt::format("{}: {}\n{} by {}, {} computed in {}, on {}{}{}\n", verdictNames[result.verdict], result.explanation,
                  command.experiment.op, recipe, nameOf(*result.arithmetic.storage), nameOf(*result.arithmetic.compute),
                  backend, result.device.empty() ? "" : ": ", result.device),
      {{"verdict", verdictNames[result.verdict]},
       {"explanation", result.explanation},
       {"max_ulp", result.maxUlps()},
       {"ms", {{"compute", result.computeMs}, {"inspect", result.inspectMs}, {"transfer", result.transferMs}}},
       {"op", command.experiment.op},
       {"recipe", recipe},
       {"dtype", nameOf(*result.arithmetic.storage)},
       {"compute", nameOf(*result.arithmetic.compute)},
       {"backend", backend},
       {"device", result.device}}};
  for (const auto& [name, spec] : command.experiment.inputs) {
    if (!spec.note.empty()) report.text += fmt::format("{}: {}\n", name, spec.note);
    if (!spec.note.empty()) report.json["notes"][name] = spec.note;
  }
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    const std::string& name = result.setting->reference.outputs()[index].name;
    const Tally& tally = result.tallies[index];
    save(command, name, result.outputs[index]);
    Report output = describeTensor(name, result.outputs[index]);
    output.json.update({{"verdict", verdictNames[tally.verdict]},
                        {"max_ulp", tally.maxUlps()},
                        {"mean_ulp", tally.meanUlps()},
                        {"histogram", tally.histogram}});
    report.text += output.text;
    report.json["outputs"][name] = output.json;
  }
  if (command.steps) addSteps(report, command.experiment, result);
  report.text += fmt::format("compute {:.3f} ms, inspect {:.3f} ms\n", result.computeMs, result.inspectMs);
  return report;
}

Report show(const Command& command) {
  const InputSpec spec = parseSource(command.subject);
  const auto* given = std::get_if<Tensor>(&spec.source);
  const bool isMask =
      given != nullptr ? given->dtype() == DType::Bool : isMaskPattern(std::get<Generator>(spec.source).pattern);
  const Tensor tensor = spec.path.empty() ? realise(spec, isMask ? DType::Bool : spec.ownDtype()) : *given;
  save(command, "x", tensor);
  Report report = describeTensor("x", tensor);
  report.json["strides"] = tensor.layout().strides;
  report.json["note"] = spec.note;
  if (!spec.note.empty()) report.text += spec.note + "\n";
  return report;
}

Report list(const Command& command) {
  Report report;
  const bool inFull = !command.subject.empty();
  for (const std::string& name : inFull ? std::vector{command.subject} : opNames()) {
    const Op& op = opNamed(name);
    Json& entry = report.json["ops"][op.name] = {
        {"summary", op.summary}, {"inputs", Json::array()}, {"parameters", Json::object()}};
    std::vector<std::string> arguments;
    for (const InputInfo& input : op.inputs) {
      entry["inputs"].push_back(input.name);
      arguments.push_back(input.optional ? "[" + input.name + "]" : input.name);
    }
    for (const ParameterInfo& parameter : op.parameters) {
      entry["parameters"][parameter.name] = parameter.fallback;
      arguments.push_back(parameter.name + "=" + parameter.fallback);
    }
    report.text += fmt::format("{}({}): {}\n", op.name, joined(arguments), op.summary);
    for (const Recipe& recipe : op.recipes) {
      entry["recipes"][recipe.name] = {{"summary", recipe.summary}, {"steps", recipe.text}};
      report.text += fmt::format("  {:<17}{}\n", recipe.name, recipe.summary);
      if (inFull) report.text += fmt::format("      {}\n", joined(split(recipe.text, '\n'), "\n      "));
    }
  }
  return report;
}

Report devices() {
  Report report{fmt::format("cpu: {}\n", counted(threadCount(), "thread")),
                {{"threads", threadCount()}, {"devices", Json::array()}}};
  try {
    for (const DeviceInfo& device : vulkanDevices()) {
      report.text += fmt::format("vulkan {}: {}, {}, {}{}\n", report.json["devices"].size(), device.name,
                                 device.software ? "software" : "hardware", device.hasF64 ? "with f64" : "no f64",
                                 device.unusable.empty() ? "" : ", unusable: " + device.unusable);
      report.json["devices"].push_back({{"name", device.name},
                                        {"software", device.software},
                                        {"f64", device.hasF64},
                                        {"unusable", device.unusable}});
    }
  } catch (const Error& error) {
    report.text += fmt::format("vulkan: {}\n", error.what());
    report.json["vulkan_error"] = error.what();
  }
  return report;
}

Report answer(const Command& command) {
  switch (command.verb) {
    case Command::Verb::Run: return run(command);
    case Command::Verb::Sweep: return sweepReport(command);
    case Command::Verb::Edges: return edges(command.experiment);
    case Command::Verb::Show: return show(command);
    case Command::Verb::List: return list(command);
    case Command::Verb::Devices: return devices();
    case Command::Verb::Help: break;
  }
  return {command.subject};
}

}  // namespace
}  // namespace ulp

int main(int argc, char** argv) {
  try {
    const ulp::Command command = ulp::parseCommand({argv + 1, argv + argc});
    const ulp::Report report = ulp::answer(command);
    fmt::print(
        "{}", command.json ? report.json.dump(2, ' ', false, ulp::Json::error_handler_t::replace) + "\n" : report.text);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ulpscope-cli: %s\n", error.what());
    return 2;
  }
}
