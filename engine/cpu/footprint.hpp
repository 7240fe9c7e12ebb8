#pragma once

#include "engine/graph/plan.hpp"

namespace ulp {

/// How work is laid out for the CPU.
Tactics tacticsOnCpu();

/// The most that a plan's own buffers take at once. Linux counts a buffer only once it is filled, so asking for each
/// in turn would let a stage with several take more than there is.
size_t peakBytesOf(const Plan& plan);

/// Throws beforehand the Error that computing `wanted` on the CPU would, if the memory is not at hand.
void checkMemoryFor(const std::vector<Wanted>& wanted);

}  // namespace ulp
