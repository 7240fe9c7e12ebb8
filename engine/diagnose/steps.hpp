#pragma once

#include "engine/cpu/summary.hpp"
#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// One step of a run, on the part of its tensor that one slice of the result depends on.
struct StepReport {
  StepLabels::Label label;
  Shape shape;    ///< of the whole step
  Tensor values;  ///< bit for bit what the fused run computed
  Summary summary;
  double headroom = infinity;  ///< doublings from its largest finite value to overflow
  double madeUlps = 0;         ///< against exact arithmetic on the operands that it was given
  double inheritedUlps = 0;    ///< what those operands' errors alone come to
  std::string events;          ///< overflow, invalid operation, underflow, cancellation, absorption
  bool atFault = false;        ///< the step that the verdict blames
};

/// Whether a call of an op is one step, or shows the steps inside it.
enum class Calls : uint8_t { Closed, Opened };

/// Forward and then backward steps, in order, for the slice of `output` through its element `element`.
std::vector<StepReport> analyseSteps(const RunResult& result, size_t output, int64_t element,
                                     const std::stop_token& stop = {}, Calls calls = Calls::Closed);

}  // namespace ulp
