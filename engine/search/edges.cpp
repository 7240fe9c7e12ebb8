#include "engine/search/edges.hpp"

#include "engine/cpu/summary.hpp"

namespace ulp {
namespace {

/// A library that has no gradients still has values to show.
void retryForward(EdgeCase& edge, const std::stop_token& stop) {
  Experiment forward = edge.experiment;
  forward.inputs.erase(seedName);
  for (RunResult& result : edge.results) {
    if (result.ran()) continue;
    forward.runs = {result.run};
    result = inspect(forward, {.explain = false}, stop).at(0);
  }
}

}  // namespace

std::vector<EdgeCase> tryEdgeCases(const OpHandle& op, const Run& settings, const std::stop_token& stop,
                                   const Progress& progress) {
  const Computed where = RunSettings::of(settings).computed;
  if (where.backend == Backend::Vulkan) vulkanDevice(where.vulkan);  // its absence is no outcome of a recipe
  const DType storage = settings.arithmetic.storage.value_or(DType::F32);
  const double huge = formatOf(storage).largest;
  const double tiny = formatOf(storage).smallestSubnormal();
  const std::vector<std::pair<std::string, std::vector<double>>> rows{{"all -inf", {-infinity, -infinity, -infinity}},
                                                                      {"fully masked", {1, 2, 3}},
                                                                      {"leading -inf", {-infinity, 1, 2}},
                                                                      {"+inf", {infinity, 1, 2}},
                                                                      {"NaN", {1, notANumber, 2}},
                                                                      {"huge", {huge, huge / 2, -huge}},
                                                                      {"tiny", {tiny, 2 * tiny, -tiny}},
                                                                      {"tied", {3, 3, 3}},
                                                                      {"length 1", {5}},
                                                                      {"empty", {}}};
  const auto mask = std::ranges::find(op->inputs, Role::Mask, &InputInfo::role);
  const bool takesMask = mask != op->inputs.end();
  std::vector<EdgeCase> cases;
  for (const auto& [name, values] : rows) {
    progress(static_cast<double>(cases.size()) / static_cast<double>(rows.size()));
    if (name == "fully masked" && !takesMask) continue;
    EdgeCase& edge = cases.emplace_back(EdgeCase{name, {op}});
    edge.experiment.inputs = {
        {op->inputs[0].name, {.source = Tensor(DType::F64, {1, std::ssize(values)}, values), .view = op->edgeView}},
        {seedName, {Generator{.seed = 1}}}};
    if (takesMask)
      edge.experiment.inputs[mask->name] = {
          Generator{.pattern = Pattern::Constant, .scale = name == "fully masked" ? 0.0 : 1.0}};
    supplyInputs(edge.experiment);
    if (settings.formula() != nullptr || settings.foreign() != nullptr) edge.experiment.runs.push_back(settings);
    for (const Recipe& recipe : op->recipes) edge.experiment.runs.push_back({recipe.name, settings.arithmetic, where});

    for (Run& run : edge.experiment.runs) run.arithmetic.storage = storage;
    try {
      edge.results = inspect(edge.experiment, {.explain = false}, stop);
      retryForward(edge, stop);
    } catch (const Error& error) {
      edge.refusal = error.what();
    }
  }
  return cases;
}

std::string gistOf(const Tensor& tensor) {
  if (!tensor) return "none";
  const Summary summary = summarise(tensor);
  if (tensor.size() == 0) return "empty";
  if (summary.nans > 0) return "NaN";
  if (summary.positiveInfinities > 0) return "+inf";
  if (summary.negativeInfinities > 0) return "-inf";
  return summary.lowest == summary.highest ? fmt::format("{:.3g}", summary.lowest + 0.0) : "finite";
}

std::pair<Verdict, Tensor> worstGradient(const RunResult& result) {
  if (!result.hasGradients()) return {Verdict::Rounding, {}};
  const auto worst =
      std::max_element(result.tallies.begin() + result.setting->problem.op->firstGradient(), result.tallies.end(),
                       [](const Tally& a, const Tally& b) { return a.verdict < b.verdict; });
  return {worst->verdict, result.outputs.at(worst - result.tallies.begin())};
}

}  // namespace ulp
