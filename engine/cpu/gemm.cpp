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
  // Eigen adds a dot product's terms one by one, which drifts past the budget on terms of one sign. So sum in three
  // levels.
  constexpr int64_t run = 128;
  const auto addRuns = [&](auto& total, int64_t begin) {
    total.setZero();
    for (int64_t k = begin; k < std::min(begin + run * run, gemm.inner); k += run) {
      const int64_t length = std::min(run, gemm.inner - k);
      total.noalias() += Source(gemm.a + k, gemm.rows, length, Stride(gemm.inner)) *
                         Source(gemm.b + k * gemm.stride, length, gemm.columns, Stride(gemm.stride));
    }
  };
  addRuns(out, 0);
  for (int64_t begin = run * run; begin < gemm.inner; begin += run * run) {
    Matrix storage(gemm.rows, gemm.columns);
    decltype(out) part(storage.data(), gemm.rows, gemm.columns, Stride(gemm.columns));
    addRuns(part, begin);
    out += part;
  }
}

}  // namespace

void multiply(const Gemm<float>& gemm) { multiplyWithEigen(gemm); }
void multiply(const Gemm<double>& gemm) { multiplyWithEigen(gemm); }

}  // namespace ulp::ULP_GEMM_TARGET
