#include "app/cli/progress_line.hpp"
#include "app/cli/report.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/display/statistics.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/search/device_trial.hpp"
#include "engine/trace/trace_file.hpp"
#include "engine/trace/trace_report.hpp"
#include "engine/vulkan/report_card.hpp"

namespace ulp {
namespace {

Report reportCard(const VulkanOptions& options) {
  const ReportCard card = measureDevice(options);
  Report report{fmt::format("{}, f32 built-ins in an ordinary shader\n\n{:<12}{:<17}{:>10}  {:<16}{:<27}{}\n",
                            card.device.label(), "function", "x from", "worst ULP", "at", "Vulkan allows", "used"),
                {{"device", card.device.name}, {"software", card.device.software}}};
  for (const ReportCard::Accuracy& row : card.accuracies) {
    report.text += fmt::format("{:<12}{:<17}{:>10}  {:<16}{:<27}{}\n", row.function, row.range, formatUlps(row.maxUlps),
                               shortestDecimal(DType::F32, row.at), row.allowed, row.usage());
    report.json["functions"][row.function] = {{"range", row.range},
                                              {"max_ulp", row.maxUlps},
                                              {"at", row.at},
                                              {"allowed", row.allowed},
                                              {"share_of_allowed", row.share}};
  }
  report.text += "\n";
  for (const ReportCard::Habit& habit : card.habits) {
    report.text += fmt::format("{:<20}{:<26}{}\n", habit.question, habit.answer, habit.evidence);
    report.json[habit.key] = {{"answer", habit.answer}, {"evidence", habit.evidence}};
  }
  return report;
}

Report selfTest(const VulkanOptions& options) {
  const DeviceInfo device = vulkanDevice(options);
  Report report{
      fmt::format("Ulpscope {} on {}, with subgroups of {}\n", ULPSCOPE_VERSION, device.label(), device.subgroupSize),
      {{"version", ULPSCOPE_VERSION}, {"device", device.name}, {"software", device.software}}};
  const auto note = [&](const char* key, const DeviceTrial& trial) {
    const std::string_view verdict = trial.verdict ? verdictNames[*trial.verdict] : "not run";
    report.json[key].push_back({{"op", trial.label},
                                {"verdict", verdict},
                                {"explanation", trial.explanation},
                                {"ms", trial.ms},
                                {"share_of_copy", trial.shareOfCopy.value_or(notANumber)}});
    if (trial.passes()) return;
    report.text += fmt::format("{}: {}: {}\n", trial.label, verdict, trial.explanation);
    report.exitCode = 1;
  };
  const std::vector<DeviceTrial> checks = checkOpsOn(options, [](double share) { ProgressLine::sayShare(share / 2); });
  for (const DeviceTrial& trial : checks) note("checks", trial);
  report.text +=
      fmt::format("{} of {} checks pass.\n\n{:<40}{:>10}{:>12}\n", std::ranges::count_if(checks, &DeviceTrial::passes),
                  checks.size(), "op", "ms", "of a copy");
  for (const DeviceTrial& trial : timeOpsOn(options, [](double share) { ProgressLine::sayShare(0.5 + share / 2); })) {
    note("timings", trial);
    if (trial.passes())
      report.text += fmt::format("{:<40}{:>10.3f}{:>12}\n", trial.label, trial.ms,
                                 trial.shareOfCopy ? fmt::format("{:.0f}%", 100 * *trial.shareOfCopy) : "");
  }
  const Report card = reportCard(options);
  report.text += "\n" + card.text;
  report.json["report"] = card.json;
  return report;
}

}  // namespace

void saveTensor(const Experiment& experiment, const std::filesystem::path& folder, const std::string& name,
                const Tensor& tensor, std::optional<IntegerType> integers) {
  if (folder.empty()) return;
  createFolder(folder);
  writeTensor(placeToWrite(experiment, folder, name), tensor, integers);
}

Report showTensor(const Command& command) {
  const auto file = findFile(command.subject);
  const bool exports = !command.outputFolder.empty() || !command.outputFile.empty();
  if (file && file->second.empty() && !exports && (isTraceFile(file->first) || listTensors(file->first).size() > 1))
    return describeTrace(openTrace(file->first));
  const std::optional<DType> wanted = command.experiment.runs[0].arithmetic.storage;
  const InputSpec spec = parseSource(command.subject, wanted);
  const auto* given = std::get_if<Tensor>(&spec.source);
  const bool isMask =
      given != nullptr ? given->dtype() == DType::Bool : isMaskPattern(std::get<Generator>(spec.source).pattern);
  const DType own = spec.hasOwnDtype ? given->dtype() : (isMask ? DType::Bool : spec.ownDtype());
  const Tensor tensor = realise(spec, wanted.value_or(own));
  const std::optional<IntegerType> integers = wanted ? std::nullopt : spec.integers;
  saveTensor({.inputs = {{"x", spec}}}, command.outputFolder, "x", tensor, integers);
  if (!command.outputFile.empty()) writeTensor(command.outputFile, tensor, integers);
  Report report = describeTensor("x", tensor, integers);
  report.json["strides"] = tensor.layout().strides;
  report.json["note"] = spec.note;
  if (!spec.note.empty()) report.text += spec.note + "\n";
  return report;
}

Report listOps(const Command& command) {
  Report report;
  const bool inFull = !command.subject.empty();
  for (const std::string& name : inFull ? std::vector{command.subject} : Catalog::current().names()) {
    const OpHandle held(name);
    const Op& op = *held;
    Json& entry = report.json["ops"][op.name] = {
        {"summary", op.summary}, {"inputs", Json::array()}, {"parameters", Json::object()}};
    std::vector<std::string> arguments;
    for (const InputInfo& input : op.inputs) {
      entry["inputs"].push_back(input.name);
      arguments.push_back(input.optional ? "[" + input.name + "]" : input.name);
    }
    entry["outputs"] = {"y"};
    for (const Statistic& statistic : op.statistics) entry["outputs"].push_back(statistic.name);
    for (const ParameterInfo& parameter : op.parameters) {
      entry["parameters"][parameter.name] = parameter.fallback;
      arguments.push_back(parameter.name + "=" +
                          (parameter.choices.empty() ? parameter.fallback : joined(parameter.choices, "|")));
      if (!parameter.choices.empty()) entry["choices"][parameter.name] = parameter.choices;
    }
    report.text += fmt::format("{}({}): {}\n", op.name, joined(arguments), op.summary);
    for (const Statement& check : inFull ? op.checks : std::vector<Statement>())
      report.text += fmt::format("      {}\n", replaced(check.source, "\n", "\n      "));
    for (const Recipe& recipe : op.recipes) {
      entry["recipes"][recipe.name] = {{"summary", recipe.summary}, {"steps", recipe.text}};
      report.text += fmt::format("  {:<17}{}\n", recipe.name, recipe.summary);
      if (inFull) report.text += fmt::format("      {}\n", joined(split(recipe.text, '\n'), "\n      "));
    }
  }
  return report;
}

Report listDevices(const Command& command) {
  if (command.selfTest) return selfTest(command.experiment.runs[0].computed()->vulkan);
  if (command.report) return reportCard(command.experiment.runs[0].computed()->vulkan);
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

}  // namespace ulp
