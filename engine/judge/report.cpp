#include "engine/judge/report.hpp"

#include "engine/cpu/summary.hpp"
#include "engine/io/literal.hpp"

namespace ulp {
namespace {

constexpr int64_t mostPrinted = 64;

void addMatches(Report& report, const RunResult& result) {
  report.json["signs"] = result.signs;
  report.json["matches"] = report.json["match_details"] = Json::array();
  for (const Match& match : result.matches) {
    report.json["matches"].push_back(match.name);
    report.json["match_details"].push_back({{"name", match.name},
                                            {"detail", match.detail},
                                            {"kind", match.isRecipe ? "recipe" : "fault"},
                                            {"reproduces", match.share},
                                            {"exact", match.exact()},
                                            {"recipe", match.run.listed()},
                                            {"formula", match.run.formulaText()}});
    if (&match != result.matches.data()) report.text += fmt::format("or {}: {}\n", match.name, match.detail);
  }
}

void addAudit(Report& report, const Audit& audit) {
  const Closeness closeness = audit.closeness();

  report.text += describeCloseness(closeness) + "\n";
  report.json["assert_close"] = {{"passes", closeness.failing == 0},
                                 {"rtol", closeness.rtol},
                                 {"atol", closeness.atol},
                                 {"failing", closeness.failing},
                                 {"tightest_atol", closeness.tightestAtol},
                                 {"tightest_rtol", closeness.tightestRtol},
                                 {"zeros_pass", closeness.zerosPass}};
}

void addOutput(Report& report, const RunResult& result, size_t index) {
  const std::string& name = result.setting->reference.outputs()[index].name;
  const Tally& tally = result.tallies[index];
  const Moments sums = tally.sinceQuantizing.value_or(tally.moments);
  Report output = describeTensor(name, result.outputs[index]);
  output.json.update({{"verdict", verdictNames[tally.verdict]},
                      {"mean_ulp", tally.meanUlps()},
                      {"mean_ulp_doubt", tally.meanDoubt()},
                      {"relative_rms", sums.relativeRms()},
                      {"sqnr_db", sums.sqnrDb()},
                      {"cosine", sums.cosine()},
                      {"histogram", tally.histogram},
                      {"shortcuts", tally.shortcuts}});
  output.json.update(jsonOf(tally.largest));
  if (sums.errorSquares > 0)
    output.text += fmt::format("relative RMS error {:.3g}, SQNR {:.1f} dB, cosine {:.9g}{}\n", sums.relativeRms(),
                               sums.sqnrDb(), sums.cosine(), tally.sinceQuantizing ? ", quantisation included" : "");
  if (tally.audit) addAudit(output, *tally.audit);
  if (tally.audit && (index == result.culpritOutput || !report.json.contains("assert_close")))
    report.json["assert_close"] = output.json["assert_close"];
  report.text += output.text;
  report.json["outputs"][name] = output.json;
}

}  // namespace

Report describeTensor(const std::string& name, const Tensor& tensor, std::optional<IntegerType> integers) {
  const std::string type = integers ? integers->name() : std::string(nameOf(tensor.dtype()));
  const Summary summary = summarise(tensor);
  Report report{fmt::format("{}: {} {}", name, type, describe(tensor.shape())),
                {{"dtype", type},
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

Json jsonOf(const LargestError& largest) {
  return {{"max_ulp", largest.ulps}, {"max_ulp_at_most", std::max(largest.ulps, largest.atMost)}};
}

Report headlineOf(const RunResult& result) {
  const std::string& op = result.setting->problem.op->name;
  const Computed* where = result.run.computed();
  const std::string recipe = result.run.stepsLabel();
  const std::string_view storage = nameOf(*result.arithmetic.storage);
  Report report{
      fmt::format("{}: {}\n", verdictNames[result.verdict], result.explanation),
      {{"verdict", verdictNames[result.verdict]},
       {"explanation", result.explanation},

       {"ms", {{"compute", result.computeMs}, {"inspect", result.inspectMs}, {"transfer", result.transferMs}}},
       {"op", op},
       {"dtype", storage}}};
  report.json.update(jsonOf(result.largestError()));
  if (where == nullptr) {
    addMatches(report, result);
    report.text +=
        fmt::format("{} in {}, {}{}\n", op, storage,
                    result.run.foreign() != nullptr ? "by " + result.run.foreign()->label() : "made elsewhere",
                    result.device.empty() ? "" : " on " + result.device);
    return report;
  }
  const std::string_view backend = backendNames[where->backend];
  report.text +=
      fmt::format("{} by {}, {} computed in {}{}, on {}{}{}\n", op, recipe, storage, nameOf(*result.arithmetic.compute),
                  result.arithmetic.remarks(), backend, result.device.empty() ? "" : ": ", result.device);
  report.json.update({{"recipe", recipe},
                      {"compute", nameOf(*result.arithmetic.compute)},
                      {"backend", backend},
                      {"device", result.device}});
  return report;
}

void addOutputs(Report& report, const RunResult& result) {
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    if (result.outputs[index]) addOutput(report, result, index);
  }
}

}  // namespace ulp
