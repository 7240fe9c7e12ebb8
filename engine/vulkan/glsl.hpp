#pragma once

#include "engine/vulkan/executor.hpp"

// The GLSL for single values. Only names and numbers of our own go into a shader, never a user's text.

namespace ulp {

std::string_view glslType(DType dtype);

/// `value`, of `carrier`'s GLSL type, rounded to `dtype` if that is narrower than f32.
std::string glslRounded(const std::string& value, DType carrier, DType dtype);
std::string glslCast(const std::string& value, DType from, DType to);
std::string glslArithmetic(Primitive primitive, DType dtype, const std::vector<std::string>& operands, Math math);

/// The functions that `stage` may call, at each width that it uses.
std::string glslFunctions(const Stage& stage);
/// Those, after common.glsl.
std::string glslLibrary(const Stage& stage);

}  // namespace ulp
