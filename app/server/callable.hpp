#pragma once

#include "app/server/wire.hpp"
#include "engine/experiment/run.hpp"

namespace ulp {

/// The Python function at the other end of `wire`, which must outlive every run of it.
Foreign::Function callableAt(const Wire& wire);

/// Sends a problem's inputs in the op's order, and their names under the key "inputs".
void sendInputs(const Wire& wire, const Problem& problem);

}  // namespace ulp
