#pragma once

#include <map>

#include "engine/tensor/tensor.hpp"

namespace ulp {

/// What torch.testing.assert_close would say, with its default tolerances, against the correctly rounded true value.
struct Closeness {
  bool applies = true;  ///< it has no tolerances for fp8, and compares those for equality
  double rtol = 0;
  double atol = 0;
  int64_t failing = 0;
  bool zerosPass = true;
  bool passable = true;     ///< false if a NaN or an infinity fails it whatever the tolerance
  double tightestAtol = 0;  ///< that passes beside `rtol`, rounded up to two digits
  double tightestRtol = 0;  ///< that passes with an atol of 0; infinite if none does
};

/// Two or three sentences.
std::string describeCloseness(const Closeness& closeness);

inline constexpr std::array<int64_t, 6> foldModuli{8, 16, 32, 64, 128, 256};

/// Errors by column modulo each of `foldModuli`, where a fault of one SIMD lane or of a block's edge stands out.
struct FoldedErrors {
  struct Residue {
    int64_t elements = 0;
    int64_t overBudget = 0;
    double sumUlps = 0;  ///< of the finite errors

    void add(const Residue& part) {
      *this = {elements + part.elements, overBudget + part.overBudget, sumUlps + part.sumUlps};
    }
    [[nodiscard]] double meanUlps() const { return sumUlps / static_cast<double>(std::max<int64_t>(elements, 1)); }
  };

  std::map<int64_t, std::vector<Residue>> byModulus;
  std::string finding;  ///< empty unless the elements over their budget keep to a few columns or lanes
};

/// Gathers both from elements in any order, so that no reference needs to be stored.
class Audit {
 public:
  Audit(DType dtype, const Shape& shape);

  /// Of whole tensors.
  static Audit of(const Tensor& got, const Tensor& truth, DType dtype);

  void add(double got, double truth, int64_t column);
  void add(const Audit& other);

  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] Closeness closeness() const;
  /// `grades` is null, or has a byte that is not 0 for each element over its budget.
  [[nodiscard]] FoldedErrors folded(const Tensor& grades) const;

 private:
  DType dtype_;
  int64_t width_;
  Closeness closeness_;
  std::array<FoldedErrors::Residue, foldModuli.back()> residues_{};
};

}  // namespace ulp
