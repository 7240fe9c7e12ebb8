#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/judge/measure.hpp"

// What number formats and block formats would make of a tensor.

namespace ulp {

/// An input before any rounding or quantising.
Tensor inputAsGiven(const Experiment& experiment, const std::string& name);

int64_t innerAxisOf(const Experiment& experiment, const std::string& name);

struct FormatFit {
  DType dtype;
  /// As powers of two: its smallest value, its smallest normal one, and its largest.
  double lowest, normal, highest;
  /// Of the finite values other than 0.
  double overflowShare = 0;
  double flushShare = 0;
};

struct RangeSurvey {
  int firstOctave = 0;
  std::vector<int64_t> counts;  ///< of magnitudes, by power of two; as wide as a plot should be
  std::vector<FormatFit> fits;
};

/// For every listed dtype that differs from the others in its range.
RangeSurvey surveyRanges(const Tensor& tensor, const std::stop_token& stop = {});

struct SchemeFit {
  Moments moments;
  double clippedShare = 0;  ///< of all values
  double flushedShare = 0;  ///< likewise: those that become 0
  Tensor scales;            ///< a column for each block along the axis
};

SchemeFit tryScheme(const Tensor& tensor, const Scheme& scheme, int64_t axis, const std::stop_token& stop = {});

}  // namespace ulp
