#pragma once

#include "engine/recipe/program.hpp"

namespace ulp::test {

/// An op's outputs from its textbook formula in MPFR. Gradients are central differences. Empty for an open op.
std::vector<std::vector<long double>> oracleOutputs(const Problem& problem);

}  // namespace ulp::test
