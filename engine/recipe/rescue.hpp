#pragma once

#include "engine/recipe/program.hpp"

namespace ulp {

/// Gradients are linear in dy. So where a sum in the backward steps overflows, the same steps on a scaled dy give the
/// result. Adds that to a program's gradients, which are those by `sources`.
void rescueGradients(Program& program, const Exprs& sources, const Axes& axes);

}  // namespace ulp
