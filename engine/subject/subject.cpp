#include "engine/subject/subject.hpp"

#include "engine/subject/computed.hpp"
#include "engine/subject/foreign.hpp"
#include "engine/subject/recorded.hpp"

namespace ulp {
namespace {

/// Files often lose extents of 1, and tables all axes but the last.
bool suits(Shape own, Shape wanted) {
  std::erase(own, 1);
  std::erase(wanted, 1);
  const bool flattened =
      own.size() < wanted.size() && (own.size() == 1 || (own.size() == 2 && own.back() == wanted.back()));
  return own == wanted || (flattened && sizeOf(own) == sizeOf(wanted));
}

}  // namespace

void Answer::take(size_t output, const Tensor& got, const Shape& wanted) {
  if (suits(got.shape(), wanted)) {
    outputs[output] = got.reshaped(wanted);
  } else {
    misshapen[output] = got.shape();
  }
}

std::unique_ptr<Subject> subjectOf(const Run& run) {
  return std::visit([&](const auto& kind) { return makeSubject(kind, run); }, run.subject);
}

}  // namespace ulp
