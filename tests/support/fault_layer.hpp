#pragma once

#include "engine/vulkan/device.hpp"
#include "tests/support/support.hpp"

namespace ulp::test {

/// Has the next run meet the device as if for the first time, with `faults` from the list in fault_layer.cpp.
inline void replaceDevice(const char* faults) {
  qunsetenv("VULKAN_FAULT");
  const auto device = Device::open(0);
  qputenv("VULKAN_FAULT", "lost");
  errorOf([&] { device->submit({device->allocate(1).get()}); });
  qputenv("VULKAN_FAULT", faults);
}

}  // namespace ulp::test
