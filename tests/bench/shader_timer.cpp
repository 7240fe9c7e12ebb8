// Prints the milliseconds of f32 softmax on 1024 x 1024 by the generated shader, and by one that is written directly.

#include "engine/analysis/inspection.hpp"
#include "engine/tensor/file.hpp"
#include "engine/vulkan/device.hpp"

using namespace ulp;

int main() {
  constexpr int side = 1024;
  constexpr int repeat = 15;
  const Experiment experiment{.inputs = {{"x", {Generator{.shape = Shape{side, side}}}}},
                              .runs = {{.backend = Backend::Vulkan}}};
  const RunResult generated = inspect(experiment, {.repeat = repeat})[0];

  const Tensor& x = generated.setting->problem.first();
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
  std::vector<double> times;
  for (int round = 0; round < repeat; ++round)
    times.push_back(device->launch(source, Math::Native, parameters, {{}, side}));
  std::ranges::sort(times);

  const Tensor y(DType::F32, x.shape());
  buffers[1]->download(y.storage(), y.storageBytes());
  Experiment direct = experiment;
  direct.runs = {{.brought = {{"y", {.source = y, .hasOwnDtype = true}}}}};
  if (inspect(direct)[0].verdict == Verdict::Wrong || generated.verdict != Verdict::Rounding) return 1;
  fmt::print("{} {} {} {}\n", generated.computeMs, times[repeat / 2], generated.transferMs, generated.device);
}
