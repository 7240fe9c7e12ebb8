#pragma once

#include <span>

#include "engine/graph/node.hpp"

namespace ulp {

/// One element's true value. One that is real but past the range of `long double` is given as the largest there is.
struct Precise {
  long double value = 0;
  bool certified = false;
};

/// How far off element number `index` of a list may be, if its value is about `value`.
using Tolerance = std::function<long double(size_t index, long double value)>;

/// Computes elements of `root` in MPFR, in as much precision as each needs, up to 4,096 bits.
std::vector<Precise> precisely(const Expr& root, std::span<const int64_t> elements, const Tolerance& tolerance,
                               const std::stop_token& stop);

}  // namespace ulp
