#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/judge/result.hpp"

namespace ulp {

struct InspectOptions {
  bool keepReference = false;
  int repeat = 0;  ///< warm runs to time, after the first
  bool explain = true;
  bool triesRivals = true;  ///< which on a small input takes most of the time
};

/// Runs, judges and explains every run. A fault of one run is its `failure`; a fault of the experiment throws.
std::vector<RunResult> inspect(const Experiment& experiment, const InspectOptions& options = {},
                               const std::stop_token& stop = {});

}  // namespace ulp
