#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

struct Problem;

/// A way to quantise: the parameters of the op `quantize`.
struct Scheme {
  std::string format;
  std::string rule;  ///< empty for the default

  /// "mxfp4", or "mxfp4:rceil".
  static Scheme parse(std::string_view text);
  [[nodiscard]] std::string name() const { return rule.empty() ? format : format + ":" + rule; }
  bool operator==(const Scheme&) const = default;
};

/// Every format, and then every other rule of those that have one.
std::vector<Scheme> allSchemes();

/// The op `quantize` on `x`, with `axis` and the last one swapped.
Problem quantizing(const Tensor& x, const Scheme& scheme, int64_t axis);

/// `x` after it is quantised in blocks along `axis` and scaled back, in its own dtype.
Tensor quantized(const Tensor& x, const Scheme& scheme, int64_t axis);

}  // namespace ulp
