#pragma once

#include "engine/graph/executable.hpp"

namespace ulp {

/// Strict math keeps IEEE special values and full accuracy. Native math is what an ordinary shader gets.
enum class Math : uint8_t { Strict, Native };
inline constexpr Names<Math, 2> mathNames{"math mode", {"strict", "native"}};

struct DeviceInfo {
  std::string name;
  bool software = false;
  bool hasF64 = false;
  bool hasInt64 = false;
  int subgroupSize = 1;
  bool canShuffle = false;         ///< across subgroups in which all of those lanes are alive
  uint64_t largestAllocation = 0;  ///< in bytes
  std::string unusable;            ///< why, if it is

  [[nodiscard]] std::string label() const { return software ? name + " (software)" : name; }
};

struct VulkanOptions {
  Math math = Math::Strict;
  std::optional<int> device;  ///< by default the best
  bool likeHardware = false;  ///< lays work out as for a GPU even on a software device
  bool operator==(const VulkanOptions&) const = default;
};

/// Best first. Throws an Error that names the cause if there is no Vulkan loader or driver.
std::vector<DeviceInfo> vulkanDevices();

/// The device that `options` choose. Throws an Error if it is absent, unusable or fails its self-test.
DeviceInfo vulkanDevice(const VulkanOptions& options);

std::unique_ptr<Executable> prepareOnVulkan(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                            const VulkanOptions& options);

/// Each stage's GLSL as it would be for a GPU, less the functions that all shaders share. Needs no device.
std::string shaderText(const Plan& plan, Math math);

/// What the validation layers, if the environment enables them, have reported since the last call.
std::vector<std::string> takeValidationMessages();

}  // namespace ulp
