#pragma once

#include "engine/recipe/program.hpp"

namespace ulp::test {

/// An op's outputs on matrices, along the last axis and with default parameters, from its textbook formula in MPFR.
/// Gradients are central differences of that formula. Nothing if the op has no formula here.
std::vector<std::vector<long double>> oracleOutputs(const Problem& problem);

}  // namespace ulp::test
