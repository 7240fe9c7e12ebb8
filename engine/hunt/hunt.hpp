#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/hunt/course.hpp"

namespace ulp {

struct HuntOptions {
  Reach reach = Reach::Usual;
  double seconds = 10;
  std::optional<int64_t> mostCases;
  int64_t longest = maxElements;  ///< slice
  uint64_t seed = 0;
  bool gradients = false;
  bool views = false;                     ///< the subject takes inputs with any strides
  bool goesOn = false;                    ///< to the end, and not just a little past the first failure
  std::vector<std::string> optional;      ///< inputs that a command or a function can take
  std::vector<std::string> demanded;      ///< optional inputs that it cannot do without
  Verdict required = Verdict::Imprecise;  ///< the worst that is no failure; a convention never is one
};

/// A search for the smallest inputs that break one run.
struct Hunt {
  struct Failure {
    HuntCase smallest;
    Experiment experiment;
    RunResult result;
    std::string headline;  ///< "NaN once the largest entry is under -103"
  };
  struct Count {
    int64_t tried = 0;
    int64_t failed = 0;
  };

  std::vector<Failure> failures;  ///< distinct ones, the smallest first
  int64_t cases = 0;
  double seconds = 0;
  double secondsToFailure = 0;  ///< before the first was shrunk
  /// By the octave of the length, and by the decade of the scale or of the offset if that is the larger.
  std::map<std::pair<int, int>, Count> map;
  Verdict verdict = Verdict::Rounding;
  std::string explanation;  ///< of the first failure, or else of what was covered
};

/// `experiment` on the failure's inputs, without the outputs that were made elsewhere for others.
Experiment onInputsOf(const Hunt::Failure& failure, Experiment experiment);

/// Tries the first run of `experiment`, with its op and parameters, on inputs of its own making. `watch` hears of it as
/// it goes. Throws an Error if the run cannot be tried at all.
Hunt hunt(const Experiment& experiment, const HuntOptions& options = {}, const std::stop_token& stop = {},
          const std::function<void(const Hunt&)>& watch = {});

}  // namespace ulp
