#pragma once

#include <cstdint>

namespace ulp {

/// out = a b for row-major matrices whose rows lie `inner`, `stride` and `stride` elements apart.
template <class T>
struct Gemm {
  const T* a;
  const T* b;
  T* out;
  int64_t rows;
  int64_t columns;
  int64_t inner;
  int64_t stride;
};

// Eigen chooses its instructions when it is compiled, so gemm.cpp is built once for each of these.
namespace baseline {
void multiply(const Gemm<float>& gemm);
void multiply(const Gemm<double>& gemm);
}  // namespace baseline

namespace avx2 {
void multiply(const Gemm<float>& gemm);
void multiply(const Gemm<double>& gemm);
}  // namespace avx2

namespace avx512 {
void multiply(const Gemm<float>& gemm);
void multiply(const Gemm<double>& gemm);
}  // namespace avx512

}  // namespace ulp
