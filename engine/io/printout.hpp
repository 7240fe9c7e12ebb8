#pragma once

#include <optional>
#include <string_view>

#include "engine/tensor/layout.hpp"

namespace ulp {

/// Values in brackets, taken out of the code or the printout around them.
struct Unwrapped {
  std::string_view values;
  std::optional<Shape> shape;  ///< if what is around them states one
  bool printed = false;        ///< by a tensor library, which shows few digits
};

/// Finds the values in `float x[2] = {1, 2};`, `tensor([1, 2], dtype=...)` and the like, which hold no comments.
/// Nothing if the text is no such thing. Throws if what is around the values may hold others, or change them.
std::optional<Unwrapped> unwrap(std::string_view text);

}  // namespace ulp
