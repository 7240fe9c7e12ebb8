#pragma once

#include <map>

#include "engine/tensor/tensor.hpp"

namespace ulp {

struct Gaps;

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

/// Gathers it from elements in any order, so that no reference needs to be stored.
class Audit {
 public:
  explicit Audit(DType dtype);

  /// Of whole tensors.
  static Audit of(const Tensor& got, const Tensor& truth, DType dtype);

  void add(double got, double truth);
  void add(const Audit& other);
  /// For a screen to go on from, and then to hand back.
  [[nodiscard]] Gaps freshGaps() const;
  void add(const Gaps& gaps);

  [[nodiscard]] Closeness closeness() const;

 private:
  DType dtype_;

  Closeness closeness_;
};

}  // namespace ulp
