#pragma once

#include "engine/display/statistics.hpp"
#include "engine/judge/result.hpp"

namespace ulp {

/// A run's y and its true value, on other inputs. It skips the verdict, which would take far longer.
struct Trial {
  Tensor got;
  Tensor truth;
};

/// Runs that share a setting must be given the same inputs, as they get the same true value.
class Trials {
 public:
  /// `inputs` take the place of all that `result` had, and the op's axis is the last one.
  Trial tryOn(const RunResult& result, std::map<std::string, Tensor> inputs, const std::stop_token& stop);

 private:
  std::map<const Setting*, Tensor> truths_;
};

/// One run's share of a plot. Both curves are empty if it cannot be run on other inputs.
struct PlottedRun {
  Curve values;
  Curve errors;
  std::string finding;
};

/// Whether the run is one that `tryOn` can repeat.
inline bool canBeRepeated(const RunResult& result) { return result.ran() && subjectOf(result.run)->followsInputs(); }

}  // namespace ulp
