#include "engine/vulkan/runner.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/tensor/stopwatch.hpp"
#include "engine/vulkan/kernel.hpp"

namespace ulp {
namespace {

constexpr int64_t mostGroups = 65535;                 // all that Vulkan guarantees on one axis
constexpr int64_t submissionWork = int64_t{1} << 24;  // short enough to cancel, and for a display's watchdog

size_t bytesOnDevice(const Buffer& buffer) { return buffer.size * bytesOf(deviceDtype(buffer)); }

void checkAllocations(const Plan& plan, const DeviceInfo& device) {
  size_t total = 0;
  for (const Buffer& buffer : plan.buffers) {
    total += bytesOnDevice(buffer);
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
      : plan_(std::move(plan)), math_(options.math), device_(target.device) {
    checkAllocations(plan_, target.info);
    for (const Stage& stage : plan_.stages) {
      kernels_.push_back(generateKernel(plan_, stage, target.info, options));
      if (math_ == Math::Strict) kernels_.back().source += target.carefulGlsl;
    }
    const Stopwatch stopwatch;
    for (const Buffer& buffer : plan_.buffers) {
      buffers_.push_back(device_->allocate(bytesOnDevice(buffer)));
      if (!buffer.given) continue;
      const Tensor words =
          converted(buffer.given.viewed(Layout::rowMajor({buffer.given.storageSize()})), deviceDtype(buffer));
      buffers_.back()->upload(words.storage(), words.storageBytes());
    }
    uploadMs_ = stopwatch.ms();
  }

  Result run(const std::stop_token& stop) override {
    Result result;
    for (size_t index = 0; index < kernels_.size(); ++index) {
      const Stage& stage = plan_.stages[index];
      if (stage.kind == StageKind::Scatter) buffers_[stage.instructions.back().access->buffer]->clear();
      result.computeMs += launch(kernels_[index], stop);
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
  double launch(GpuKernel& kernel, const std::stop_token& stop) {
    for (const auto& [at, buffer] : kernel.addresses) {
      const uint64_t address = buffers_[buffer]->address();
      kernel.parameters[at] = static_cast<uint32_t>(address);
      kernel.parameters[at + 1] = static_cast<uint32_t>(address >> 32U);
    }
    double ms = 0;
    const int64_t batch = std::clamp<int64_t>(submissionWork / kernel.groupWork, 1, mostGroups);
    for (int64_t begin = 0; begin < kernel.length; begin += kernel.partLength) {
      const auto end = static_cast<int32_t>(std::min(begin + kernel.partLength, kernel.length));
      for (int64_t group = 0; group < kernel.groups; group += batch) {
        throwIfStopped(stop);
        const Dispatch dispatch{{static_cast<int32_t>(group), static_cast<int32_t>(begin), end},
                                static_cast<uint32_t>(std::min(batch, kernel.groups - group))};
        ms += device_->launch(kernel.source, math_, kernel.parameters, dispatch);
      }
    }
    return ms;
  }

  Plan plan_;
  Math math_;
  std::shared_ptr<Device> device_;
  std::vector<GpuKernel> kernels_;
  std::vector<std::unique_ptr<DeviceBuffer>> buffers_;
  double uploadMs_ = 0;
};

}  // namespace

std::unique_ptr<Executable> prepareOnTarget(Plan plan, const Target& target, const VulkanOptions& options) {
  return std::make_unique<VulkanExecutable>(std::move(plan), target, options);
}

}  // namespace ulp
