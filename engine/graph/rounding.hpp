#pragma once

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/node.hpp"

// Executors round only to nearest, and know nothing of unusual special values. The rest is spelt out here.

namespace ulp {

/// Whether rounding a result to `dtype` takes more than executors do.
bool needsSpelling(DType dtype, Rounding rounding);

/// `a` moved onto the grid of `format`, still in its own dtype. It has no gradient, and may lie past the format's
/// range. `rounding` cannot be stochastic.
Expr ontoGrid(const Expr& a, const Format& format, Rounding rounding);

/// The same graph, with every such rounding made of other primitives.
Exprs withRoundings(const Exprs& roots, Rounding rounding);

}  // namespace ulp
