#pragma once

#include <vulkan/vulkan_raii.hpp>

#include "engine/vulkan/executor.hpp"
#include "engine/vulkan/spirv.hpp"

// Which devices there are, and what each says of itself.

namespace ulp {

/// By its place in `vulkanDevices()`.
const vk::raii::PhysicalDevice& physicalDevice(int index);

bool hasExtension(const vk::raii::PhysicalDevice& device, std::string_view name);
/// The first memory type among `allowed`, a bit for each, that has `flags`.
std::optional<uint32_t> memoryTypeOf(const vk::raii::PhysicalDevice& device, uint32_t allowed,
                                     vk::MemoryPropertyFlags flags);

uint32_t computeFamilyOf(const vk::raii::PhysicalDevice& device);

DeviceInfo describeDevice(const vk::raii::PhysicalDevice& device);

/// A barrier that shows all writes so far to the host and to later work.
void showWrites(const vk::raii::CommandBuffer& commands);

/// Ends `commands` with that barrier, and runs them.
void finishAndWait(const vk::raii::CommandBuffer& commands, const vk::raii::Queue& queue);

/// As much of IEEE arithmetic as a shader may ask of the device.
std::vector<FloatControl> strictControlsOf(const vk::raii::PhysicalDevice& device);

}  // namespace ulp
