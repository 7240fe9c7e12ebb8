#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/display/statistics.hpp"

namespace ulp {

/// One run of an elementwise op against x itself. Curves lie over x, or over asinh(x) if the sweep has no limit.
struct ValueSweep {
  Curve truth;
  Curve values;
  Curve ulps;
  Curve budget;
  Verdict verdict = Verdict::Rounding;
  LargestError largest{notANumber, notANumber};
  int64_t count = 0;
  std::string finding;
};

/// Whether each element of y depends on that element of x alone, as far as the op's file tells.
bool isElementwise(const Experiment& experiment);

/// Every value of an 8- or 16-bit dtype within `reach` of 0, which may be infinite; of wider dtypes, 65,536 values.
/// `derivative` is 0, 1 or 2.
ValueSweep sweepValues(const Experiment& experiment, const Run& run, int derivative, double reach,
                       const std::stop_token& stop = {});

}  // namespace ulp
