#include "app/cli/report.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/diagnose/cure.hpp"
#include "engine/diagnose/reproducer.hpp"
#include "engine/diagnose/steps.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/judge/closeness.hpp"
#include "engine/subject/computed.hpp"

namespace ulp {
namespace {

constexpr std::array<int, 4> exitCodes{0, 0, 3, 1};  // of `check`, by verdict

void addSteps(Report& report, const Experiment& experiment, const RunResult& result) {
  report.json["steps"] = report.json["cures"] = Json::array();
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
    report.json["cures"].push_back({{"description", cure.description},
                                    {"verdict", verdictNames[cure.verdict]},
                                    {"formula", cure.run.formulaText()}});
  }
}

void addMatches(Report& report, const RunResult& result) {
  report.json["matches"] = report.json["match_details"] = Json::array();
  for (const Match& match : result.matches) {
    report.json["matches"].push_back(match.name);
    report.json["match_details"].push_back({{"name", match.name},
                                            {"detail", match.detail},
                                            {"reproduces", match.share},
                                            {"exact", match.exact},
                                            {"recipe", match.run.listed()},
                                            {"formula", match.run.formulaText()}});
    if (&match != result.matches.data()) report.text += fmt::format("or {}: {}\n", match.name, match.detail);
  }
}

void addAudit(Report& report, const Audit& audit) {
  const Closeness closeness = audit.closeness();
  const FoldedErrors folded = audit.folded();
  report.text += describeCloseness(closeness) + "\n" + (folded.finding.empty() ? "" : folded.finding + "\n");
  report.json["assert_close"] = {{"passes", closeness.failing == 0},
                                 {"rtol", closeness.rtol},
                                 {"atol", closeness.atol},
                                 {"failing", closeness.failing},
                                 {"tightest_atol", closeness.tightestAtol},
                                 {"tightest_rtol", closeness.tightestRtol},
                                 {"zeros_pass", closeness.zerosPass}};
  report.json["pattern"] = folded.finding;
  for (const auto& residue : folded.byModulus.at(32))
    report.json["over_budget_modulo_32"].push_back(residue.overBudget);
}

void addOutput(Report& report, const RunResult& result, size_t index) {
  const std::string& name = result.setting->reference.outputs()[index].name;
  const Tally& tally = result.tallies[index];
  Report output = describeTensor(name, result.outputs[index]);
  output.json.update({{"verdict", verdictNames[tally.verdict]},
                      {"max_ulp", tally.maxUlps()},
                      {"mean_ulp", tally.meanUlps()},
                      {"histogram", tally.histogram}});
  if (tally.audit) addAudit(output, *tally.audit);
  if (tally.audit && (index == result.culpritOutput || !report.json.contains("assert_close")))
    report.json["assert_close"] = output.json["assert_close"];
  report.text += output.text;
  report.json["outputs"][name] = output.json;
}

Report headline(const Experiment& experiment, const RunResult& result) {
  const Computed* where = result.run.computed();
  const std::string recipe = result.run.stepsLabel();
  const std::string_view storage = nameOf(*result.arithmetic.storage);
  Report report{
      fmt::format("{}: {}\n", verdictNames[result.verdict], result.explanation),
      {{"verdict", verdictNames[result.verdict]},
       {"explanation", result.explanation},
       {"max_ulp", result.maxUlps()},
       {"ms", {{"compute", result.computeMs}, {"inspect", result.inspectMs}, {"transfer", result.transferMs}}},
       {"op", experiment.op->name},
       {"dtype", storage}}};
  if (where == nullptr) {
    addMatches(report, result);
    report.text += fmt::format("{} in {}, made elsewhere\n", experiment.op->name, storage);
    return report;
  }
  const std::string_view backend = backendNames[where->backend];
  report.text +=
      fmt::format("{} by {}, {} computed in {}, on {}{}{}\n", experiment.op->name, recipe, storage,
                  nameOf(*result.arithmetic.compute), backend, result.device.empty() ? "" : ": ", result.device);
  report.json.update({{"recipe", recipe},
                      {"compute", nameOf(*result.arithmetic.compute)},
                      {"backend", backend},
                      {"device", result.device}});
  return report;
}

/// `letter` tells one of several runs from the others.
Report describeRun(const Command& command, const RunResult& result, const std::string& letter) {
  const auto within = [&](const std::string& folder) {
    return folder.empty() || letter.empty() ? folder : folder + "/" + letter;
  };
  Report report = headline(command.experiment, result);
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
    addOutput(report, result, index);
  }
  if ((command.steps || command.glsl) && result.uncertified) throw Error("the reference has no steps to show");
  if (command.steps && result.program) addSteps(report, command.experiment, result);
  if (command.glsl && result.program)
    report.text += (report.json["glsl"] = shaderTextOf(*result.program, *result.run.computed())).get<std::string>();
  if (!command.reproducerFolder.empty() && result.focus())
    report.text +=
        (report.json["reproducer"] = writeReproducer(within(command.reproducerFolder), command.experiment, result))
            .get<std::string>() +
        "\n";
  report.text += fmt::format("compute {:.3f} ms, inspect {:.3f} ms\n", result.computeMs, result.inspectMs);
  return report;
}

}  // namespace

Report judgeExperiment(const Command& command) {
  limitThreads(command.threads);
  const bool checks = command.verb == Command::Verb::Check;
  Experiment experiment = command.experiment;
  if (checks) std::erase_if(experiment.runs, [](const Run& run) { return run.recorded() == nullptr; });
  if (experiment.runs.empty()) throw Error("check needs an output to judge, as in --got y=FILE");
  if (!command.outputFile.empty() && !isExperimentPath(command.outputFile))
    throw Error("end the name after --save in {}", experimentExtension);
  const bool anyOutside = std::ranges::any_of(experiment.runs, &Run::recorded);
  const std::vector<RunResult> results =
      inspect(experiment, {anyOutside && !command.outputFolder.empty(), command.repeat});
  for (const RunResult& result : results) {
    if (!result.ran()) throw Error("{}", result.failure);
  }
  if (!command.outputFile.empty()) saveExperiment(command.outputFile, command.experiment);

  const RunResult& worst = *std::ranges::max_element(results, {}, &RunResult::verdict);
  Report all = results.size() == 1 ? describeRun(command, worst, "") : Report{"", headline(experiment, worst).json};
  for (size_t index = 0; results.size() > 1 && index < results.size(); ++index) {
    const std::string letter = letterOfRun(index);
    const Report one = describeRun(command, results[index], letter);
    all.text += fmt::format("{}run {}\n{}", index == 0 ? "" : "\n", letter, one.text);
    all.json["runs"][letter] = one.json;
    if (&results[index] == &worst && one.json.contains("assert_close"))
      all.json["assert_close"] = one.json["assert_close"];
  }
  all.exitCode = checks ? exitCodes.at(static_cast<size_t>(worst.verdict)) : 0;
  return all;
}

}  // namespace ulp
