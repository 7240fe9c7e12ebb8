#include "engine/vulkan/executor.hpp"

#include "engine/vulkan/agenda.hpp"
#include "engine/vulkan/runner.hpp"

namespace ulp {

DeviceInfo vulkanDevice(const VulkanOptions& options) { return examinedTarget(options, {}).info; }

std::unique_ptr<Executable> prepareOnVulkan(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                            const VulkanOptions& options) {
  const bool isForHardware = options.likeHardware || !openTarget(options).info.software;
  return prepareGraph(wanted, arithmetic, tacticsOnVulkan(isForHardware), [=](Plan plan) {
    const Target target = examinedTarget(options, plan.stages);
    return prepareOnTarget(std::move(plan), target, options);
  });
}

std::string shaderText(const Plan& plan, Math math) {
  int number = 0;
  return joined(plan.stages, "\n", [&](const Stage& stage) {
    return fmt::format("// Stage {} of {}\n{}", ++number, plan.stages.size(),
                       generateKernel(plan, stage, typicalGpu, {math}).main);
  });
}

}  // namespace ulp
