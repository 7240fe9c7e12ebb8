// Hunts for a bug in a kernel, from a C++ test: it fails if there is one, and prints the smallest input that shows it.
#include <cmath>

#include "engine/ulpscope.hpp"

void sigmoidKernel(const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = 1 / (1 + std::exp(-x[i]));
}

int main() {
  const auto kernel = [](ulp::KernelCall& call) {
    sigmoidKernel(call.data("x"), call.data("y"), call.rows() * call.columns());
  };
  const ulp::Hunt hunt = ulp::hunt("sigmoid", kernel, ulp::DType::F32, {.mostCases = 500});
  fmt::print("{}\n", hunt.explanation);
  return hunt.failures.empty() ? 0 : 1;
}
