#pragma once

#include <vulkan/vulkan_raii.hpp>

#include "engine/vulkan/executor.hpp"
#include "engine/vulkan/spirv.hpp"

// Which devices there are, and what each says of itself.

namespace ulp {

/// By its place in `vulkanDevices()`.
const vk::raii::PhysicalDevice& physicalDevice(int index);

bool hasExtension(const vk::raii::PhysicalDevice& device, std::string_view name);
DeviceInfo describeDevice(const vk::raii::PhysicalDevice& device);

/// As much of IEEE arithmetic as a shader may ask of the device.
std::vector<FloatControl> strictControlsOf(const vk::raii::PhysicalDevice& device);

}  // namespace ulp
