#pragma once

#include <optional>

#include "engine/tensor/dtype.hpp"

namespace ulp {

enum class SumOrder : uint8_t { Auto, Sequential, Pairwise, Kahan };
inline constexpr Names<SumOrder, 4> sumOrderNames{"summation order", {"auto", "sequential", "pairwise", "kahan"}};

/// How a run rounds. What is unset follows the recipe, or else the default.
struct Arithmetic {
  std::optional<DType> storage;
  std::optional<DType> compute;
  std::optional<DType> accumulate;
  std::optional<SumOrder> order;
  bool flushToZero = false;
  bool foldScalars = false;  ///< (x + a) + b becomes x + (a + b), and likewise for products

  bool operator==(const Arithmetic&) const = default;
};

}  // namespace ulp
