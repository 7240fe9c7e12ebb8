// Prints the milliseconds of f32 softmax on 1024 x 1024 by the generated shaders, strict and native, and by one that is
// written directly. Then prints what some large ops would ask of a GPU.

#include "engine/diagnose/inspection.hpp"
#include "engine/subject/computed.hpp"
#include "engine/tensor/file.hpp"
#include "engine/vulkan/agenda.hpp"

using namespace ulp;

namespace {

void printLoad(const std::string& op, const Shape& shape, const std::string& axis = "-1") {
  Experiment experiment{.op = op, .axes = axis};
  for (const InputInfo& input : experiment.op->inputs) {
    if (!input.optional) experiment.inputs[input.name] = {Tensor(DType::F32, shape)};
  }
  const Program program =
      compile(makeProblem(experiment, DType::F32), experiment.op->stable(), settle({}, {}, DType::F32));
  const GpuLoad load = loadOnGpu(wantedOf(program), program.arithmetic);
  fmt::print("{} {}, axis {};{};{};{};{};{}\n", op, describe(shape), axis, load.submissions, load.waits,
             load.dispatches, load.leastThreads, load.bytes >> 20);
}

}  // namespace

int main() {
  constexpr int side = 1024;
  constexpr int rounds = 101;
  const Run strict{.subject = Computed{Backend::Vulkan}};
  const Run native{.subject = Computed{Backend::Vulkan, {Math::Native}}};
  Experiment experiment{.inputs = {{"x", {Generator{.shape = Shape{side, side}}}}}, .runs = {strict, native}};
  const std::vector<RunResult> generated = inspect(experiment);
  std::vector<std::function<double()>> shaders;
  for (const RunResult& result : generated) {
    if (result.verdict == Verdict::Wrong) return 1;
    const std::shared_ptr executable = prepare(wantedOf(*result.program), result.arithmetic, *result.run.computed());
    shaders.emplace_back([executable] { return executable->run({}).computeMs; });
  }

  const Tensor& x = generated[0].setting->problem.first();
  const auto device = Device::open(0);
  const std::array buffers{device->allocate(x.storageBytes()), device->allocate(x.storageBytes())};
  buffers[0]->upload(x.storage(), x.storageBytes());
  std::vector<uint32_t> parameters;
  for (const auto& buffer : buffers)
    parameters.insert(parameters.end(),
                      {static_cast<uint32_t>(buffer->address()), static_cast<uint32_t>(buffer->address() >> 32U)});
  parameters.push_back(side);
  const std::string source = replaced(InputFile(ULPSCOPE_SOURCE_DIR "/tests/bench/softmax.comp").rest(), "$LANES",
                                      std::to_string(vulkanDevice({}).subgroupSize));
  const Tensor y(DType::F32, x.shape());
  shaders.emplace_back([&] {
    const double ms = device->launch(source, Math::Native, parameters, {{}, side});
    buffers[1]->download(y.storage(), y.storageBytes());
    return ms;
  });

  // In turns, and the best of each, because a software device's threads often share one core for a while.
  std::vector<double> times(shaders.size(), infinity);
  for (int round = 0; round < rounds; ++round) {
    for (size_t index = 0; index < shaders.size(); ++index) times[index] = std::min(times[index], shaders[index]());
  }
  experiment.runs = {{.subject = Recorded{{{"y", {.source = y, .hasOwnDtype = true}}}}}};
  if (inspect(experiment)[0].verdict == Verdict::Wrong) return 1;
  fmt::print("{} {} {}\n", joined(times, " "), generated[0].transferMs, generated[0].device);
  printLoad("matmul", {4096, 4096});
  printLoad("sum", {16384, 16384}, "0");
  printLoad("sum", {16384, 16384});
  printLoad("softmax", {4096, 4096});
  printLoad("softmax", {4096, 4096}, "0");
  printLoad("softmax", {128, 131072});
  printLoad("layer_norm", {4096, 4096});
  printLoad("cumsum", {4096, 4096});
}
