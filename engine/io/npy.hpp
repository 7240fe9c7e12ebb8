#pragma once

#include <filesystem>

#include "engine/tensor/tensor.hpp"

namespace ulp {

struct LoadedTensor {
  Tensor tensor;
  std::string note;  ///< what was assumed, if anything
};

/// Any version, order and byte order. Integers come back as i32, or as f64 if they do not fit.
LoadedTensor readNpy(const std::filesystem::path& path);

/// NumPy has no bf16 or fp8, so those are widened to f32.
void writeNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace ulp
