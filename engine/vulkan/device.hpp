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
};

struct Dispatch {
  std::array<int32_t, 3> part;  ///< first workgroup, first position, end position
  uint32_t groups;
};

/// One run of a shader. The texts and numbers must outlast the submission.
struct ShaderRun {
  const std::string& source;
  Math math;
  const std::vector<uint32_t>& parameters;
  Dispatch dispatch;
};

/// A run, or a buffer to fill with zeros.
using DeviceCommand = std::variant<ShaderRun, DeviceBuffer*>;

/// Every call waits for the device, and reports a failure as an Error.
class Device {
 public:
  static constexpr size_t mostCommands = 64;  ///< in a submission
  static constexpr int64_t mostStagedBytes = 64 << 20;

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Shared by all its users. A lost device is opened anew.
  static std::shared_ptr<Device> open(int index);

  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes) = 0;

  /// The tensor's whole storage as `dtype`. It stays on the device while the tensor lives, within a limit.
  virtual std::shared_ptr<DeviceBuffer> holding(const Tensor& tensor, DType dtype) = 0;

  /// Compiles what is not cached, runs the commands in order, and returns the milliseconds that the device spent.
  virtual double submit(const std::vector<DeviceCommand>& commands) = 0;

  double launch(const std::string& source, Math math, const std::vector<uint32_t>& parameters,
                const Dispatch& dispatch) {
    return submit({ShaderRun{source, math, parameters, dispatch}});
  }
};

}  // namespace ulp
