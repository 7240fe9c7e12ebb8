#include "app/cli/report.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/diagnose/cure.hpp"
#include "engine/diagnose/reproducer.hpp"
#include "engine/diagnose/steps.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/subject/computed.hpp"
#include "engine/subject/starter_files.hpp"

namespace ulp {
namespace {

void addSteps(Report& report, const Command& command, const RunResult& result) {
  report.json["steps"] = report.json["cures"] = Json::array();
  report.text += fmt::format("  {:>10} {:>10}  step\n", "ULP made", "inherited");
  for (const StepReport& step : analyseSteps(result, result.culpritOutput, result.focus().value_or(0), {},
                                             command.opensCalls ? Calls::Opened : Calls::Closed)) {
    report.text += fmt::format("{} {:>10} {:>10}  {}{}{}\n", step.atFault ? '>' : ' ', formatUlps(step.madeUlps),
                               formatUlps(step.inheritedUlps), step.label.derived ? "gradient of " : "",
                               excerpt(step.label.text()), step.events.empty() ? "" : "  <- " + step.events);
    report.json["steps"].push_back({{"source", step.label.source},
                                    {"inside", step.label.callee},
                                    {"derived", step.label.derived},
                                    {"at_fault", step.atFault},
                                    {"made_ulp", step.madeUlps},
                                    {"inherited_ulp", step.inheritedUlps},
                                    {"events", step.events}});
  }
  for (const Cure& cure : findCures(command.experiment, result)) {
    report.text += fmt::format("with {}: {}\n", cure.description, verdictNames[cure.verdict]);
    report.json["cures"].push_back({{"description", cure.description},
                                    {"verdict", verdictNames[cure.verdict]},
                                    {"formula", cure.run.formulaText()}});
  }
}

/// `letter` tells one of several runs from the others.
Report describeRun(const Command& command, const RunResult& result, const std::string& letter) {
  const auto within = [&](const std::string& folder) {
    return folder.empty() || letter.empty() ? folder : folder + "/" + letter;
  };
  Report report = headlineOf(result);
  for (const auto& specs : {command.experiment.inputs, RunSettings::of(result.run).recorded.outputs}) {
    for (const auto& [name, spec] : specs) {
      if (spec.note.empty()) continue;
      report.text += fmt::format("{}: {}\n", name, spec.note);
      report.json["notes"][name] = spec.note;
    }
  }
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    if (!result.outputs[index]) continue;
    // What was brought is on disk already, so there the true value is the one to write.
    if (!command.outputFolder.empty())
      saveTensor(command.experiment, within(command.outputFolder), result.setting->reference.outputs()[index].name,
                 result.run.recorded() != nullptr ? result.setting->truths[index].value : result.outputs[index]);
  }
  addOutputs(report, result);
  if ((command.steps || command.glsl) && result.uncertified) throw Error("the reference has no steps to show");
  if (command.steps && result.program) addSteps(report, command, result);
  if (command.glsl && result.program)
    report.text += (report.json["glsl"] = shaderTextOf(*result.program, *result.run.computed())).get<std::string>();
  if (!command.starterFolder.empty())
    report.text += fmt::format("Run the shader with: --shader {}\n",
                               writeStarter(within(command.starterFolder), command.experiment, result.run).string());
  if (!command.reproducerFolder.empty() && result.focus())
    report.text += (report.json["reproducer"] =
                        writeReproducer(within(command.reproducerFolder), command.experiment, result, command.required))
                       .get<std::string>() +
                   "\n";
  report.text += fmt::format("compute {:.3f} ms, inspect {:.3f} ms\n", result.computeMs, result.inspectMs);
  return report;
}

}  // namespace

std::vector<RunResult> inspectionFor(const Command& command, const std::stop_token& stop) {
  limitThreads(command.threads);

  Experiment experiment = command.experiment;
  if (command.verb == Command::Verb::Check)
    std::erase_if(experiment.runs, [](const Run& run) { return run.recorded() == nullptr; });
  if (experiment.runs.empty()) throw Error("check needs an output to judge, as in --got y=FILE");
  if (!command.outputFile.empty() && !isExperimentPath(command.outputFile))
    throw Error("end the name after --save in {}", experimentExtension);
  const bool anyOutside = std::ranges::any_of(experiment.runs, &Run::recorded);
  std::vector<RunResult> results =
      inspect(experiment, {anyOutside && !command.outputFolder.empty(), command.repeat}, stop);
  for (const RunResult& result : results) {
    const bool lacksTrust = result.run.foreign() != nullptr && !result.run.foreign()->isTrusted;
    if (!result.ran()) throw Error("{}{}", result.failure, lacksTrust ? " with --trust" : "");
  }
  if (!command.outputFile.empty()) saveExperiment(command.outputFile, command.experiment);
  return results;
}

Report describeResults(const Command& command, const std::vector<RunResult>& results) {
  const RunResult& worst = *std::ranges::max_element(results, {}, &RunResult::verdict);
  Report all = results.size() == 1 ? describeRun(command, worst, "") : Report{"", headlineOf(worst).json};
  for (size_t index = 0; results.size() > 1 && index < results.size(); ++index) {
    const std::string letter = letterOfRun(index);
    const Report one = describeRun(command, results[index], letter);
    all.text += fmt::format("{}run {}\n{}", index == 0 ? "" : "\n", letter, one.text);
    all.json["runs"][letter] = one.json;
    if (&results[index] == &worst && one.json.contains("assert_close"))
      all.json["assert_close"] = one.json["assert_close"];
  }
  if (command.verb == Command::Verb::Check && worst.verdict > command.required)
    all.exitCode = worst.verdict == Verdict::Convention ? 3 : 1;
  return all;
}

}  // namespace ulp
