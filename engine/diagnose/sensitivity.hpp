#pragma once

#include "engine/diagnose/inspection.hpp"

namespace ulp {

// How results follow their inputs: condition numbers, Jacobians and finite differences.

/// The sum of |input * slope| over all inputs, divided by |value|: how many times a relative error in the inputs may
/// grow. NaN where that has no meaning. Throws if it would take minutes.
double conditionNumber(const RunResult& result, size_t output, int64_t element, const std::stop_token& stop = {});

/// The experiment's inputs before they were rounded to a storage dtype; nothing if they lost nothing by that.
std::optional<Problem> unroundedProblem(const Experiment& experiment, const RunResult& result);

/// How far that rounding alone moved the true value, in ULPs.
double ulpsFromInputRounding(const Problem& unrounded, const RunResult& result, size_t output, int64_t element,
                             const std::stop_token& stop = {});

/// Row i holds the slopes of position i of y's slice, with respect to the positions of an input's slice.
struct Jacobian {
  Tensor got;  ///< by the run's own backward pass
  Tensor truth;
  Coordinates origin;          ///< the first row's and column's positions, where the slices are too long to show whole
  Coordinates selected{0, 0};  ///< the cell for the element that was asked about
};

/// For the slices through `at`, and the input whose gradient is `output`.
Jacobian jacobianAt(const RunResult& result, size_t output, const Coordinates& at, const std::stop_token& stop = {});

/// Central differences of the run's forward steps, against one element of its gradient.
struct FiniteDifferences {
  std::vector<double> steps;
  std::vector<double> ownGaps;   ///< in the run's arithmetic; negative where the step is lost in rounding
  std::vector<double> wideGaps;  ///< with the same steps in f64
  double leastGap = 1e-12;       ///< a little under the smallest, for a logarithmic axis
  std::string finding;
};

FiniteDifferences checkGradient(const RunResult& result, size_t output, int64_t element,
                                const std::stop_token& stop = {});

}  // namespace ulp
