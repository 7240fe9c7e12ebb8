#pragma once

#include "engine/subject/subject.hpp"

namespace ulp {

std::unique_ptr<Subject> makeSubject(const Foreign& foreign, const Run& run);

// One for each kind of code.
std::unique_ptr<Subject> makeSubject(const Foreign::Shader& shader, const Run& run);
std::unique_ptr<Subject> makeSubject(const Foreign::Command& command, const Run& run);
std::unique_ptr<Subject> makeSubject(const Foreign::Function& function, const Run& run);

/// An answer that has no outputs yet.
Answer blankAnswer(const Reference& reference, const Arithmetic& declared);

}  // namespace ulp
