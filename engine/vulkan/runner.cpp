#include "engine/vulkan/runner.hpp"

#include <ranges>

#include "engine/cpu/executor.hpp"
#include "engine/tensor/stopwatch.hpp"
#include "engine/vulkan/agenda.hpp"

namespace ulp {
namespace {

void checkAllocations(const Plan& plan, const Agenda& agenda, const DeviceInfo& device) {
  size_t total = std::ranges::fold_left(agenda.slotBytes, size_t{0}, std::plus());
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.given) total += bytesOnDevice(buffer);
    if (bytesOnDevice(buffer) <= device.largestAllocation) continue;
    throw Error("a tensor takes {}, but the Vulkan device {} allocates at most {} at once",
                counted(static_cast<int64_t>(bytesOnDevice(buffer)), "byte"), device.name,
                withThousands(static_cast<int64_t>(device.largestAllocation)));
  }
  if (device.software) checkMemory(total);  // its memory is the process's own
}

class VulkanExecutable : public Executable {
 public:
  VulkanExecutable(Plan plan, const Target& target, const VulkanOptions& options)
      : plan_(std::move(plan)),
        agenda_(agendaFor(plan_, target.info, options, options.math == Math::Strict && !target.carefulGlsl.empty())),
        math_(options.math),
        device_(target.device) {
    checkAllocations(plan_, agenda_, target.info);
    const Stopwatch stopwatch;
    std::vector<std::shared_ptr<DeviceBuffer>> slots;
    for (const size_t bytes : agenda_.slotBytes) slots.push_back(device_->allocate(bytes));
    for (const auto [buffer, slot] : std::views::zip(plan_.buffers, agenda_.slotOf))
      buffers_.push_back(slot ? slots[*slot] : device_->holding(buffer.given, deviceDtype(buffer)));
    uploadMs_ = stopwatch.ms();
    for (GpuKernel& kernel : agenda_.kernels) {
      if (math_ == Math::Strict) kernel.source += target.carefulGlsl;
      for (const auto& [at, buffer] : kernel.addresses) {
        const uint64_t address = buffers_[buffer]->address();
        kernel.parameters[at] = static_cast<uint32_t>(address);
        kernel.parameters[at + 1] = static_cast<uint32_t>(address >> 32U);
      }
    }
  }

  Result run(const std::stop_token& stop) override {
    Result result;
    for (const std::vector<Agenda::Step>& steps : agenda_.submissions) {
      throwIfStopped(stop);
      std::vector<DeviceCommand> commands;
      for (const Agenda::Step& step : steps) commands.push_back(commandFor(step));
      result.computeMs += device_->submit(commands);
    }
    const Stopwatch stopwatch;
    for (const auto& [index, layout] : plan_.outputs) {
      const Buffer& buffer = plan_.buffers[index];
      const Tensor words(deviceDtype(buffer), {buffer.size});
      buffers_[index]->download(words.storage(), words.storageBytes());
      result.outputs.push_back(converted(words, buffer.dtype).viewed(layout));  // exact: the shader has rounded
    }
    result.transferMs = uploadMs_ + stopwatch.ms();
    return result;
  }

 private:
  [[nodiscard]] DeviceCommand commandFor(const Agenda::Step& step) const {
    if (!step.dispatch) return buffers_[plan_.stages[step.stage].instructions.back().access->buffer].get();
    const GpuKernel& kernel = agenda_.kernels[step.stage];
    return ShaderRun{kernel.source, math_, kernel.parameters, *step.dispatch};
  }

  Plan plan_;
  Agenda agenda_;
  Math math_;
  std::shared_ptr<Device> device_;
  std::vector<std::shared_ptr<DeviceBuffer>> buffers_;
  double uploadMs_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepareOnTarget(Plan plan, const Target& target, const VulkanOptions& options) {
  return std::make_unique<VulkanExecutable>(std::move(plan), target, options);
}

}  // namespace ulp
