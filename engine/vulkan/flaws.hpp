#pragma once

#include <set>

#include "engine/vulkan/device.hpp"

// Vulkan promises little of a device's arithmetic, so strict math measures it and replaces what is wrong.

namespace ulp {

/// The operations of one width that differ from IEEE 754's, by their names in shaders/careful.glsl.
using Flaws = std::set<std::string_view>;

struct OperandPairs {
  std::vector<double> a;
  std::vector<double> b;
};

/// Of f32 or f64: special values, subnormals, results that all but tie in rounding, and a cover of the whole range.
OperandPairs awkwardPairs(DType dtype);

Flaws findFlaws(Device& device, DType dtype);

/// The GLSL that mends these flaws of f32 and f64 when it is put at a shader's end. Empty if there are none.
std::string carefulGlsl(const Flaws& narrow, const Flaws& wide);

}  // namespace ulp
