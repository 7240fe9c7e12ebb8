#pragma once

#include "engine/io/elements.hpp"

namespace ulp {

/// Nested lists as Python, C and MATLAB spell them or tensor libraries print them, or else a table. Gives f64, or bool
/// if every value is true or false.
LoadedTensor parseText(std::string_view text);
inline Tensor parseLiteral(std::string_view text) { return parseText(text).tensor; }

/// What `parseLiteral` reads back as the same values.
std::string formatLiteral(const Tensor& tensor);

}  // namespace ulp
