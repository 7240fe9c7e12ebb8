#include "engine/subject/subject.hpp"

#include "engine/subject/computed.hpp"
#include "engine/subject/recorded.hpp"

namespace ulp {

std::unique_ptr<Subject> subjectOf(const Run& run) {
  return std::visit([&](const auto& kind) { return makeSubject(kind, run); }, run.subject);
}

}  // namespace ulp
