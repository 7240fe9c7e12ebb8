#pragma once

#include <stop_token>

#include "engine/recipe/program.hpp"

namespace ulp {

/// A smaller problem whose true output is a part of the whole problem's.
struct Cut {
  Problem problem;
  Box box;          ///< of the whole output
  int64_t element;  ///< the one that it was cut around, within that part
};

/// Cuts the inputs down to the slice of `output` through `element`, or until the first has at most `enough` elements.
/// Which input has which of the output's axes is found by trying, so it needs no knowledge of the op.
Cut cutAround(const Problem& problem, DType storage, size_t output, int64_t element, int64_t enough,
              const std::stop_token& stop);

}  // namespace ulp
