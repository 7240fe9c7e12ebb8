#include "app/cli/progress_line.hpp"
#include "app/cli/report.hpp"
#include "engine/search/edges.hpp"
#include "engine/search/value_sweep.hpp"

namespace ulp {
namespace {

Report valuesReport(const Experiment& experiment) {
  const auto given = experiment.parameters.find("derivative");
  const auto order = static_cast<int>(given == experiment.parameters.end() ? 0 : parseShape(given->second + " 0")[0]);
  const ValueSweep sweep = sweepValues(experiment, experiment.runs[0], order, infinity);
  if (sweep.count == 0) throw Error("{}", sweep.finding);
  Report report{sweep.finding + "\n",
                {{"explanation", sweep.finding}, {"verdict", verdictNames[sweep.verdict]}, {"count", sweep.count}}};
  report.json.update(jsonOf(sweep.largest));
  return report;
}

/// "all -inf" is all_minus_inf.
std::string folderFor(const EdgeCase& edge) {
  return replaced(replaced(replaced(lowerCase(edge.name), "-", "minus "), "+", "plus "), " ", "_");
}

}  // namespace

Report sweepReport(const Command& command) {
  if (command.knob == Knob::Value) return valuesReport(command.experiment);
  const auto curves = sweep(command.experiment, command.knob, {}, ProgressLine::sayShare);
  const std::vector<SweepPoint>& points =
      *std::ranges::find_if(curves, [](const auto& curve) { return !curve.empty(); });
  if (!points[0].failure.empty()) throw Error("{}", points[0].failure);
  const std::string summary = describeBreak(points, command.knob);
  Report report{
      fmt::format("{}\n{:>16} {:>12} {:>12}\n", summary, knobNames[command.knob], "largest ULP", "its budget"),
      {{"explanation", summary}}};
  for (const SweepPoint& point : points) {
    const std::string_view verdict = point.failure.empty() ? verdictNames[point.verdict] : "did not run";
    report.text += fmt::format("{:>16} {:>12} {:>12}  {}\n", describeSetting(point.setting), point.largest.text(),
                               std::isnan(point.budgetUlps) ? "" : formatUlps(point.budgetUlps), verdict);
    report.json["points"].push_back({{knobNames[command.knob], point.setting},

                                     {"budget_ulp", point.budgetUlps},
                                     {"verdict", verdict}});
    report.json["points"].back().update(jsonOf(point.largest));
  }
  return report;
}

Report edgesReport(const Command& command) {
  Report report;
  for (const EdgeCase& edge :
       tryEdgeCases(command.experiment.op, command.experiment.runs[0], {}, ProgressLine::sayShare)) {
    report.text += edge.name + (edge.refusal.empty() ? "" : ": " + edge.refusal) + "\n";
    if (!command.outputFolder.empty() && !edge.results.empty())
      saveInputs(edge.results[0].setting->problem, std::filesystem::path(command.outputFolder) / folderFor(edge));
    for (const RunResult& result : edge.results) {
      Json& cell = report.json["edges"][edge.name][lineOf(result.run)];
      std::string outcome = result.failure;
      if (result.ran()) {
        const auto [verdict, gradient] = worstGradient(result);
        cell = {{"value", gistOf(result.outputs[0])},
                {"gradient", gistOf(gradient)},
                {"verdict", verdictNames[result.verdict]}};
        outcome = fmt::format("value {:<10}{:<12}gradient {:<10}{}", gistOf(result.outputs[0]),
                              verdictNames[result.tallies[0].verdict], gistOf(gradient),
                              gradient ? verdictNames[verdict] : "");
      } else {
        cell = {{"refusal", result.failure}};
      }
      report.text += fmt::format("  {:<17}{}\n", lineOf(result.run), outcome);
    }
  }
  return report;
}

}  // namespace ulp
