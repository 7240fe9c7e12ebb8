#include "engine/search/device_trial.hpp"

namespace ulp {
namespace {

constexpr int64_t hardwareElements = 1 << 26;  // past the largest caches
constexpr int64_t softwareElements = 1 << 18;
constexpr int timedRuns = 3;

Experiment experimentOn(const VulkanOptions& options, const std::string& op, const Shape& shape,
                        DType storage = DType::F32) {
  Experiment experiment{.op = op, .runs = {{.arithmetic = {storage}, .subject = Computed{Backend::Vulkan, options}}}};
  experiment.inputs[firstInputOf(experiment)] = {Generator{.shape = shape}};
  supplyInputs(experiment);
  return experiment;
}

DeviceTrial trialOf(const Experiment& experiment, int repeat) {
  const RunResult result = inspect(experiment, {.repeat = repeat})[0];
  const Tensor& first = result.setting->problem.first();
  return {fmt::format("{}, {} {}{}", experiment.op->name, nameOf(first.dtype()), describe(first.shape()),
                      experiment.axes == "0" ? ", axis 0" : ""),
          result.ran() ? std::optional(result.verdict) : std::nullopt,
          result.ran() ? result.explanation : result.failure, result.computeMs};
}

}  // namespace

std::vector<DeviceTrial> checkOpsOn(const VulkanOptions& options, const Progress& progress) {
  const DeviceInfo device = vulkanDevice(options);
  const Shape shape{3, 20, 64};
  std::vector<Experiment> experiments;
  for (const std::string& op : Catalog::current().names()) {
    if (OpHandle(op)->ownText.empty() && (device.hasF64 || op != "rope"))
      experiments.push_back(experimentOn(options, op, shape));
  }
  for (const DType storage : {DType::F16, DType::BF16, DType::F64}) {
    if (storage == DType::F64 && !device.hasF64) continue;
    for (const char* op : {"softmax", "matmul"}) experiments.push_back(experimentOn(options, op, shape, storage));
  }
  std::vector<DeviceTrial> trials;
  for (Experiment& experiment : experiments) {
    progress(static_cast<double>(trials.size()) / static_cast<double>(experiments.size()));
    if (!experiment.op->isExact) experiment.inputs[seedName] = {Generator{.seed = 9}};
    trials.push_back(trialOf(experiment, 0));
  }
  return trials;
}

std::vector<DeviceTrial> timeOpsOn(const VulkanOptions& options, const Progress& progress) {
  const int64_t elements = vulkanDevice(options).software ? softwareElements : hardwareElements;
  const auto rowsOf = [&](const char* op, int64_t length) {
    return experimentOn(options, op, {elements / length, length});
  };
  std::vector experiments{rowsOf("relu", 4096)};  // a copy in all but one comparison
  for (const int64_t length : {256, 4096, 65536}) {
    for (const char* op : {"softmax", "layer_norm", "rms_norm"}) experiments.push_back(rowsOf(op, length));
  }
  experiments.insert(experiments.end(), {rowsOf("gelu", 4096), rowsOf("sum", 4096), rowsOf("sum", 4096)});
  experiments.back().axes = "0";
  const auto side = static_cast<int64_t>(std::sqrt(elements)) / 4;
  experiments.push_back(experimentOn(options, "matmul", {side, side}));

  std::vector<DeviceTrial> trials;
  for (const Experiment& experiment : experiments) {
    progress(static_cast<double>(trials.size()) / static_cast<double>(experiments.size()));
    DeviceTrial& trial = trials.emplace_back(trialOf(experiment, timedRuns));
    if (trial.passes() && &experiment != &experiments.back())
      trial.shareOfCopy = trials[0].ms / trial.ms * (experiment.op->reduces ? 0.5 : 1);
  }
  return trials;
}

}  // namespace ulp
