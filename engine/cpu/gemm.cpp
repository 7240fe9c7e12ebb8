#include "engine/cpu/gemm.hpp"

#include <Eigen/Core>

namespace ulp::ULP_GEMM_TARGET {
namespace {

template <class T>
void multiplyWithEigen(const Gemm<T>& gemm) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  using Source = Eigen::Map<const Matrix, Eigen::Unaligned, Stride>;
  Eigen::Map<Matrix, Eigen::Unaligned, Stride> out(gemm.out, gemm.rows, gemm.columns, Stride(gemm.stride));
  out.noalias() = Source(gemm.a, gemm.rows, gemm.inner, Stride(gemm.inner)) *
                  Source(gemm.b, gemm.inner, gemm.columns, Stride(gemm.stride));
}

}  // namespace

void multiply(const Gemm<float>& gemm) { multiplyWithEigen(gemm); }
void multiply(const Gemm<double>& gemm) { multiplyWithEigen(gemm); }

}  // namespace ulp::ULP_GEMM_TARGET
