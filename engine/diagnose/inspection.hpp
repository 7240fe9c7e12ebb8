#pragma once

#include "engine/diagnose/matching.hpp"
#include "engine/experiment/experiment.hpp"
#include "engine/judge/judge.hpp"
#include "engine/subject/subject.hpp"

namespace ulp {

/// Everything that the runs of one storage dtype share.
struct Setting {
  Problem problem;
  Reference reference;
  std::vector<Truth> truths;  ///< by output, if they were kept
};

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

  double inspectMs = 0;

  [[nodiscard]] bool ran() const { return failure.empty(); }
  [[nodiscard]] double maxUlps() const;
  /// The dtype in whose ULPs an output is judged: the storage dtype, or an outside output's own if that is narrower.
  [[nodiscard]] DType storageOf(size_t output) const;

  /// The element that the explanation speaks of: the culprit, or else the one with the largest error.
  [[nodiscard]] std::optional<int64_t> focus() const;
};

struct InspectOptions {
  bool keepReference = false;
  int repeat = 0;  ///< warm runs to time, after the first
  bool explain = true;
};

/// Runs, judges and explains every run. A fault of one run is its `failure`; a fault of the experiment throws.
std::vector<RunResult> inspect(const Experiment& experiment, const InspectOptions& options = {},
                               const std::stop_token& stop = {});

/// "0.53", "1,204", "2.1e+09".
std::string formatUlps(double ulps);

}  // namespace ulp
