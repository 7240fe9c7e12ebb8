#pragma once

#include "engine/analysis/judge.hpp"

namespace ulp {

/// What torch.testing.assert_close would say, with its default tolerances, against the correctly rounded true value.
struct Closeness {
  double rtol = 0;
  double atol = 0;
  int64_t failing = 0;
  bool zerosPass = true;
  bool passable = true;     ///< false if a NaN or an infinity fails it whatever the tolerance
  double tightestAtol = 0;  ///< that passes beside `rtol`, rounded up to two digits
  double tightestRtol = 0;  ///< that passes with an atol of 0; infinite if none does
};

Closeness assertClose(const Tensor& got, const Tensor& truth, DType dtype);

/// Two or three sentences.
std::string describeCloseness(const Closeness& closeness);

inline constexpr std::array<int64_t, 6> foldModuli{8, 16, 32, 64, 128, 256};

/// Errors by column modulo each of `foldModuli`, where a fault of one SIMD lane or of a block's edge stands out.
struct FoldedErrors {
  struct Residue {
    int64_t elements = 0;
    int64_t overBudget = 0;
    double sumUlps = 0;  ///< of the finite errors

    [[nodiscard]] double meanUlps() const { return sumUlps / static_cast<double>(std::max<int64_t>(elements, 1)); }
  };

  std::map<int64_t, std::vector<Residue>> byModulus;
  std::string finding;  ///< empty unless the elements over their budget keep to a few columns or lanes
};

FoldedErrors foldErrors(const Tensor& got, const Truth& truth, DType dtype);

}  // namespace ulp
