#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/search/progress.hpp"

namespace ulp {

/// One hard input, put through every recipe of an op.
struct EdgeCase {
  std::string name;
  Experiment experiment;  ///< a run for each recipe
  std::string refusal;    ///< why the op itself takes no such input, if it does not
  std::vector<RunResult> results;
};

/// The runs are `settings` itself if it has a formula, a shader or a command, and then each recipe in its arithmetic.
std::vector<EdgeCase> tryEdgeCases(const OpHandle& op, const Run& settings, const std::stop_token& stop = {},
                                   const Progress& progress = ignoreProgress);

/// The name of a run's line in a table of edge cases: its recipe's, "formula" or "yours".
inline std::string lineOf(const Run& run) { return run.foreign() != nullptr ? "yours" : run.stepsLabel(); }

/// What an output holds, in a word or a number: "NaN", "0", "finite". "none" if it is null.
std::string gistOf(const Tensor& tensor);

/// The worst verdict among a run's gradients, and the gradient that has it; null if the run has none.
std::pair<Verdict, Tensor> worstGradient(const RunResult& result);

}  // namespace ulp
