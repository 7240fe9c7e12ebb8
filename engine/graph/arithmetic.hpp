#pragma once

#include <optional>

#include "engine/graph/tensor_core.hpp"
#include "engine/tensor/dtype.hpp"

namespace ulp {

enum class SumOrder : uint8_t { Auto, Sequential, Pairwise, Kahan };
inline constexpr Names<SumOrder, 4> sumOrderNames{"summation order", {"auto", "sequential", "pairwise", "kahan"}};

/// Ties go to even under `Nearest`, and away from zero under `Away`.
enum class Rounding : uint8_t { Nearest, Away, Zero, Up, Down, Stochastic };
inline constexpr Names<Rounding, 6> roundingNames{"rounding", {"nearest", "away", "zero", "up", "down", "stochastic"}};

constexpr bool isDirected(Rounding rounding) {
  return rounding == Rounding::Zero || rounding == Rounding::Up || rounding == Rounding::Down;
}

/// How a run rounds. What is unset follows the recipe, or else the default.
struct Arithmetic {
  std::optional<DType> storage;
  std::optional<DType> compute;
  std::optional<DType> accumulate;
  std::optional<SumOrder> order;
  bool flushToZero = false;
  bool foldScalars = false;               ///< (x + a) + b becomes x + (a + b), and likewise for products
  Rounding rounding = Rounding::Nearest;  ///< to any format narrower than the one that a value was computed in
  std::optional<TensorCore> tensorCore;   ///< that multiplies matrices

  /// ", rounding up, as h100:bf16"; empty if neither is set.
  [[nodiscard]] std::string remarks() const {
    return (rounding == Rounding::Nearest ? "" : fmt::format(", rounding {}", roundingNames[rounding])) +
           (tensorCore ? ", as " + tensorCore->name() : "");
  }
  bool operator==(const Arithmetic&) const = default;
};

}  // namespace ulp
