#pragma once

#include "engine/search/trial.hpp"

namespace ulp {

/// What a reduction gives on the first so many terms of one slice. Positions count terms, and errors are in ULPs.
struct RunningResult {
  Curve truth;
  std::vector<PlottedRun> runs;
};

/// Whether the op has a term that changes nothing, to stand in for those that are yet to come.
bool hasRunningResult(const RunResult& result);

/// For the slice through `element`. The true curve is that of the run `chosen`.
RunningResult runningResultOf(const std::vector<RunResult>& results, size_t chosen, const Coordinates& element,
                              const std::stop_token& stop = {});

}  // namespace ulp
