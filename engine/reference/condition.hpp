#pragma once

#include "engine/reference/reference.hpp"

namespace ulp {

/// For each element in `box` of an output, about the sum of |input * slope| over all inputs: how far its true value
/// moves when each input moves by a relative 1. It belongs to the function, whatever steps spell it. At a jump, such as
/// that of a `cast`, which a relative change of `reach` would cross, it is the jump's height over `reach`.
std::vector<double> sensitivitiesOn(const Reference::Output& output, const Box& box, double reach,
                                    const std::stop_token& stop);

}  // namespace ulp
