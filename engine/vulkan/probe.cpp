#include "engine/vulkan/probe.hpp"

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/device.hpp"
#include "engine/vulkan/glsl.hpp"

namespace ulp {

std::vector<float> probeDevice(const VulkanOptions& options, std::string_view expression, const std::vector<float>& a,
                               const std::vector<float>& b, const std::vector<float>& c) {
  std::vector<float> values(3 * a.size());
  auto place = values.begin();
  for (const auto* operand : {&a, &b, &c}) std::ranges::copy(*operand, std::exchange(place, place + std::ssize(a)));
  vulkanDevice(options);
  const auto device = Device::open(options.device.value_or(0));
  const auto buffer = device->allocate(values.size() * sizeof(float));
  buffer->upload(reinterpret_cast<const std::byte*>(values.data()), values.size() * sizeof(float));
  const uint64_t address = buffer->address();
  device->launch(
      fmt::format("#version 450\n#define PARAMETER_ROWS 1\n{}{}", glslLibrary(false),
                  replaced(std::string(embeddedText("shaders/probe.glsl")), "$EXPRESSION", expression)),
      Math::Native,
      {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32U), static_cast<uint32_t>(a.size()), 0},
      {{}, static_cast<uint32_t>(divideUp(std::ssize(a), 64))});
  values.resize(a.size());
  buffer->download(reinterpret_cast<std::byte*>(values.data()), values.size() * sizeof(float));
  return values;
}

}  // namespace ulp
