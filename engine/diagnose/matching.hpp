#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/reference/reference.hpp"

namespace ulp {

/// A recipe, arithmetic or known fault that gives what an outside kernel gave.
struct Match {
  std::string name;
  std::string detail;
  Run run;       ///< replays it
  double share;  ///< of the sampled elements where either is off, those that it reproduces
  bool exact;    ///< else its errors only have the same size and pattern
};

/// One outside output that is not within its budget.
struct Evidence {
  const Problem& problem;
  const Reference& reference;
  DType inputStorage;
  size_t output;
  Tensor got;
  DType storage;
  int64_t culprit;
};

/// Replays every suspect on the slices around the culprit. The best of each name, best first; none if nothing fits.
std::vector<Match> findMatches(const Evidence& evidence, const std::stop_token& stop);

}  // namespace ulp
