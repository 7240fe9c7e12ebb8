#pragma once

#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// A changed run that was tried on the same input, with a better verdict.
struct Cure {
  std::string description;
  Run run;
  Verdict verdict;
};

/// The listed recipes, ways to add and rewrites of a formula that do best, and then the run's own recipe with the
/// fewest steps in a wider dtype.
std::vector<Cure> findCures(const Experiment& experiment, const RunResult& result, const std::stop_token& stop = {});

}  // namespace ulp
