#pragma once

#include "engine/subject/subject.hpp"

namespace ulp {

std::unique_ptr<Subject> makeSubject(const Recorded& recorded, const Run& run);

}  // namespace ulp
