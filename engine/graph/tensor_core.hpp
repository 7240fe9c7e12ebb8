#pragma once

#include <vector>

#include "engine/tensor/dtype.hpp"

namespace ulp {

struct Expr;

/// A GPU's unit for matrix products, at work on one format.
struct TensorCore {
  std::string_view unit;
  DType factors = DType::F16;
  int64_t terms = 0;          ///< that one step adds
  int fractionBits = 0;       ///< to which it cuts them
  int totalBits = 0;          ///< of mantissa, to which it cuts the total
  int64_t promotedEvery = 0;  ///< if not 0, the sum moves into a true f32 one after so many terms

  /// "h100:bf16", or "h100:e4m3:128".
  static TensorCore parse(std::string_view text);
  [[nodiscard]] std::string name() const;
  bool operator==(const TensorCore&) const = default;
};

/// Those whose arithmetic has been measured.
const std::vector<TensorCore>& tensorCores();

/// `start` + `a` `b` in f32, bit for bit as the unit gives it. `start` may be null.
Expr productOn(const TensorCore& core, const Expr& a, const Expr& b, const Expr& start);

}  // namespace ulp
