#pragma once

#include "engine/graph/executable.hpp"

// A rescued value is computed as usual. Only if a step on the way overflowed are its slices computed in a wider range.

namespace ulp {

/// `a`, except that each slice along `axes` with an infinity or NaN is taken from `inWideRange`.
Expr rescued(const Expr& a, const Axes& axes);

/// Gives rescued values that meaning. To `prepare` they are plain ones.
std::unique_ptr<Executable> prepareWithRescues(const std::vector<Wanted>& wanted, const GraphPreparer& prepare);

}  // namespace ulp
