#pragma once

#include "engine/io/elements.hpp"

namespace ulp {

inline constexpr std::string_view npyMagic = "\x93NUMPY";

/// Any version, order and byte order.
LoadedTensor readNpy(ByteSource& source);

/// From the header alone.
std::string describeNpy(ByteSource& source);

/// NumPy has no bf16 or fp8, so those are widened to f32.
void writeNpy(const std::filesystem::path& path, const Tensor& tensor, std::optional<IntegerType> integers = {});

}  // namespace ulp
