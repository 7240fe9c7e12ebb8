#pragma once

#include <array>
#include <memory>

#include "engine/vulkan/executor.hpp"

// Work on a device, for code that need not see Vulkan's own heavy header.

namespace ulp {

/// Device-local memory.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  virtual ~DeviceBuffer() = default;

  [[nodiscard]] virtual uint64_t address() const = 0;
  virtual void upload(const std::byte* data, size_t bytes) = 0;
  virtual void download(std::byte* data, size_t bytes) = 0;
  virtual void clear() = 0;
};

struct Dispatch {
  std::array<int32_t, 3> part;  ///< first workgroup, first position, end position
  uint32_t groups;
};

/// Every call waits for the device, and reports a failure as an Error.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Shared by all its users. A lost device is opened anew.
  static std::shared_ptr<Device> open(int index);

  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes) = 0;

  /// Compiles `source` unless it is cached, and returns the milliseconds that the device spent running it.
  virtual double launch(const std::string& source, Math math, const std::vector<uint32_t>& parameters,
                        const Dispatch& dispatch) = 0;
};

}  // namespace ulp
