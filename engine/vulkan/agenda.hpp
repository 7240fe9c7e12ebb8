#pragma once

#include "engine/vulkan/device.hpp"
#include "engine/vulkan/kernel.hpp"

namespace ulp {

/// A GPU needs about so many threads in flight to hide its waits for memory.
inline constexpr int64_t threadsThatFillAGpu = 65536;

/// How graphs are lowered for a GPU, or for a software device.
Tactics tacticsOnVulkan(bool isForHardware);

/// A plan as work for a device. It is plain data, so it can be counted with no device at hand.
struct Agenda {
  struct Step {
    size_t stage;
    std::optional<Dispatch> dispatch;  ///< without one, the stage's target is cleared
  };

  std::vector<GpuKernel> kernels;  ///< by stage
  std::vector<std::vector<Step>> submissions;
  /// Buffers that are never needed at the same time share a slot. An input has none.
  std::vector<std::optional<size_t>> slotOf;
  std::vector<size_t> slotBytes;
};

/// If the device's arithmetic `isMended`, its submissions are kept shorter.
Agenda agendaFor(const Plan& plan, const DeviceInfo& device, const VulkanOptions& options, bool isMended = false);

inline size_t bytesOnDevice(const Buffer& buffer) { return buffer.size * bytesOf(deviceDtype(buffer)); }

/// What a graph would ask of a typical GPU.
struct GpuLoad {
  int64_t submissions = 0;
  int64_t waits = 0;  ///< those of transfers too
  int64_t dispatches = 0;
  int64_t leastThreads = 0;  ///< among the dispatches of kernels that cover 2^24 elements or more
  int64_t bytes = 0;
};

GpuLoad loadOnGpu(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic);

inline const DeviceInfo typicalGpu{.hasF64 = true, .subgroupSize = 32, .canShuffle = true};

}  // namespace ulp
