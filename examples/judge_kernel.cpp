// Judges a kernel from a C++ test: it fails if the output is wrong, and prints why.

#include <cmath>

#include "engine/ulpscope.hpp"

void sigmoidKernel(const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = 1 / (1 + std::exp(-x[i]));
}

int main() {
  const ulp::Tensor x = ulp::generate({.scale = 5}, {64, 1000}, ulp::DType::F32);
  const ulp::Tensor y(ulp::DType::F32, x.shape());
  sigmoidKernel(reinterpret_cast<float*>(x.storage()), reinterpret_cast<float*>(y.storage()), x.size());

  const ulp::RunResult result = ulp::check("sigmoid", {{"x", x}}, {{"y", y}});
  fmt::print("{}\n", result.explanation);
  return result.verdict <= ulp::Verdict::Imprecise ? 0 : 1;
}
