#pragma once

#include "engine/vulkan/executor.hpp"

namespace ulp {

/// One stage as a compute shader, with what is needed to launch it.
struct GpuKernel {
  std::string source;
  std::string main;  ///< the part of the source that is particular to the stage
  std::vector<uint32_t> parameters;
  std::vector<std::pair<size_t, int>> addresses;  ///< where in the parameters each buffer's address goes
  int64_t groups = 1;
  int64_t groupThreads = 1;
  int64_t length = 1;      ///< positions, or a matmul's inner extent
  int64_t partLength = 1;  ///< the most of `length` that one dispatch may cover
  int64_t groupWork = 1;   ///< roughly, in elements per dispatch
};

/// What a buffer holds on the device. Shaders write whole words, and unpack only the commonest dtypes.
inline DType deviceDtype(const Buffer& buffer) {
  const bool staysPacked = buffer.dtype == DType::F16 || buffer.dtype == DType::BF16 || buffer.dtype == DType::Bool;
  return (isNarrow(buffer.dtype) || buffer.dtype == DType::Bool) && !(buffer.given && staysPacked) ? DType::F32
                                                                                                   : buffer.dtype;
}

inline bool usesF64(const Stage& stage) {
  return std::ranges::contains(stage.instructions, DType::F64, &Instruction::dtype);
}

GpuKernel generateKernel(const Plan& plan, const Stage& stage, const DeviceInfo& device, const VulkanOptions& options);

}  // namespace ulp
