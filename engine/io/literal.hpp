#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

/// Nested lists as Python, NumPy and PyTorch print them, or bare rows of numbers, one a line.
/// Gives f64, or bool if every value is true or false.
Tensor parseLiteral(std::string_view text);

/// What `parseLiteral` reads back as the same values.
std::string formatLiteral(const Tensor& tensor);

}  // namespace ulp
