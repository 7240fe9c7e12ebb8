#pragma once

#include "engine/vulkan/spirv_module.hpp"

namespace ulp {

/// Turns each instruction for which the module has a function from shaders/careful.glsl into a call of that function.
/// Done to the SPIR-V, this reaches every operator of every shader, those of the elementary functions included.
void callCarefulFunctions(SpirvModule& module);

}  // namespace ulp
