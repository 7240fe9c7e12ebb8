#pragma once

#include "engine/subject/subject.hpp"

namespace ulp {

std::unique_ptr<Subject> makeSubject(const Computed& computed, const Run& run);

std::unique_ptr<Executable> prepare(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                    const Computed& where);

/// A program's outputs, to plan.
std::vector<Wanted> wantedOf(const Program& program);

/// The GLSL that Vulkan would run for a program.
std::string shaderTextOf(const Program& program, const Computed& where);

}  // namespace ulp
