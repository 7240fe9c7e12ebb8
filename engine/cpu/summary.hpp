#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

struct Summary {
  double lowest = infinity;  ///< of the finite values
  double highest = -infinity;
  int64_t nans = 0;
  int64_t positiveInfinities = 0;
  int64_t negativeInfinities = 0;

  void add(const Summary& other);
  /// The largest finite magnitude, or 0.
  [[nodiscard]] double largest() const { return std::max({0.0, -lowest, highest}); }
};

Summary summarise(const Tensor& tensor);

/// "3 NaN", "1 -inf": one for each kind that occurs.
std::vector<std::string> specialCounts(const Summary& summary);

}  // namespace ulp
