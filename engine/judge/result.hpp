#pragma once

#include "engine/judge/verdict.hpp"
#include "engine/subject/subject.hpp"

namespace ulp {

/// A recipe, arithmetic or known fault that gives what an outside kernel gave.
struct Match {
  std::string name;
  std::string detail;
  Run run;       ///< replays it
  double share;  ///< of the sampled elements where either is off, those that it reproduces

  enum class Evidence : uint8_t {
    Digits,    ///< it gives the same wrong numbers
    Specials,  ///< the same NaNs and infinities, where there are no wrong numbers to compare
    Size,      ///< its rounding errors only have the same size and pattern
  };
  Evidence evidence = Evidence::Digits;
  bool isTied = false;  ///< it fits as well as the first match
  bool isRecipe = false;

  [[nodiscard]] bool exact() const { return evidence != Evidence::Size; }
};

/// One run, judged. Every view and report takes its errors, budgets and verdicts from here.
struct RunResult : Answer {
  Run run;
  std::shared_ptr<Setting> setting;
  std::string failure;  ///< why it did not run; there are no outputs then, and nothing below is set

  std::vector<Tally> tallies;
  Verdict verdict = Verdict::Rounding;
  std::string explanation;
  size_t culpritOutput = 0;
  StepLabels::Label culpritStep;
  std::vector<Match> matches;  ///< what reproduces an outside run, best first

  std::vector<std::string> signs;  ///< sentences on the values and the place of an outside run's errors
  double inspectMs = 0;

  [[nodiscard]] bool ran() const { return failure.empty(); }
  [[nodiscard]] bool hasGradients() const { return setting->problem.inputs.contains(seedName); }
  [[nodiscard]] LargestError largestError() const;
  [[nodiscard]] double maxUlps() const { return largestError().ulps; }
  /// The dtype in whose ULPs an output is judged: the storage dtype, or an outside output's own if that is narrower.
  [[nodiscard]] DType storageOf(size_t output) const;

  /// An output as the judge sees it.
  [[nodiscard]] Candidate candidateOf(size_t output) const;
  /// In ULPs, on a box of the output with its reduced axes.
  [[nodiscard]] Tensor budgetOn(size_t output, const Box& box, const std::stop_token& stop = {}) const;
  [[nodiscard]] double budgetAt(size_t output, int64_t element, const std::stop_token& stop = {}) const;

  /// The element that the explanation speaks of: the culprit, or else the one with the largest error.
  [[nodiscard]] std::optional<int64_t> focus() const;
};

}  // namespace ulp
