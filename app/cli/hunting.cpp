#include "app/cli/progress_line.hpp"
#include "app/cli/report.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/diagnose/reproducer.hpp"
#include "engine/experiment/experiment_file.hpp"

namespace ulp {
namespace {

std::string writeFailure(const Hunt::Failure& failure, const std::filesystem::path& folder, Verdict required) {
  saveInputs(failure.result.setting->problem, folder);
  saveExperiment(folder / "failure.ulpscope", failure.experiment);
  std::string text = fmt::format("Open it with: ulpscope {}\n", (folder / "failure.ulpscope").string());
  if (failure.result.misconduct || !failure.result.focus()) return text;
  return text + writeReproducer(folder / "reproducer", failure.experiment, failure.result, required) + "\n";
}

}  // namespace

void saveInputs(const Problem& problem, const std::filesystem::path& folder) {
  for (const auto& [name, tensor] : problem.inputs) {
    const bool isWhole = tensor.dtype() != DType::Bool && !isFloatInput(problem, name);
    saveTensor({}, folder, name, tensor, isWhole ? std::optional(IntegerType{8}) : std::nullopt);
  }
}

Report huntReport(const Command& command) {
  limitThreads(command.threads);
  return describeHunt(command, hunt(command.experiment, command.hunt, {},
                                    [](const Hunt& soFar) { ProgressLine::say(counted(soFar.cases, "case")); }));
}

Report describeHunt(const Command& command, const Hunt& found) {
  Report report{fmt::format("{}: {}\n", verdictNames[found.verdict], found.explanation),
                {{"op", command.experiment.op->name}, {"matches", Json::array()}}};
  if (!found.failures.empty()) {
    const RunResult& result = found.failures[0].result;
    Report first = headlineOf(result);
    addOutputs(first, result);
    report.json.update(first.json);
    for (const auto& [name, tensor] : result.setting->problem.inputs) report.text += describeTensor(name, tensor).text;
    if (!command.outputFolder.empty())
      report.text += writeFailure(found.failures[0], command.outputFolder, command.hunt.required);
    report.json["seconds_to_failure"] = found.secondsToFailure;
    report.exitCode = 1;
  }
  report.json.update({{"verdict", verdictNames[found.verdict]},
                      {"explanation", found.explanation},
                      {"cases", found.cases},
                      {"seconds", found.seconds},
                      {"failures", Json::array()}});
  for (const Hunt::Failure& failure : found.failures) {
    if (&failure != found.failures.data())
      report.text += fmt::format("also: {}. {}\n", failure.headline, failure.result.explanation);
    report.json["failures"].push_back({{"edge", failure.headline},
                                       {"explanation", failure.result.explanation},
                                       {"shape", failure.result.setting->problem.first().shape()}});
  }
  report.text += fmt::format("{} in {:.1f} s\n", counted(found.cases, "case"), found.seconds);
  return report;
}

}  // namespace ulp
