#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp::test {

/// A true value, and how far a relative change of 1 in the inputs could move it: the value times its condition number.
struct Exact {
  long double value = 0;
  double sensitivity = 0;
};

struct SoftmaxTruth {
  std::vector<Exact> y;
  std::vector<Exact> dx;
};

/// The textbook formulas in MPFR, with no shift and nothing in common with the recipes. `mask` may be null.
SoftmaxTruth softmaxOracle(const Tensor& x, const Tensor& mask, const Tensor& dy, int axis, bool logarithmic,
                           int bits = 320);

/// Empty if every element is within half an ULP of `got`'s dtype, plus `ulps` ULPs of `compute` times its condition
/// number.
std::string checkAgainst(const Tensor& got, const std::vector<Exact>& truth, DType compute, double ulps = 8);

}  // namespace ulp::test
