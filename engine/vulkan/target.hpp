#pragma once

#include "engine/vulkan/device.hpp"

namespace ulp {

/// An open device, with what strict math must add to a shader there.
struct Target {
  DeviceInfo info;
  std::shared_ptr<Device> device;
  std::string carefulGlsl;
};

/// The device that `options` choose, whatever its arithmetic is like.
Target openTarget(const VulkanOptions& options);

/// The same, made fit for `stages`. What they are the first to need of the device is probed and
/// tested now. Throws an Error that blames the device if it has failed a test.
Target examinedTarget(const VulkanOptions& options, const std::vector<Stage>& stages);

}  // namespace ulp
