#pragma once

#include "engine/display/stretch.hpp"
#include "engine/search/trial.hpp"

namespace ulp {

enum class ErrorScale : uint8_t { Ulps, Relative, Digits };
inline constexpr Names<ErrorScale, 3> errorScaleNames{"error scale",
                                                      {"error in ULP", "relative error", "correct digits"}};

/// Runs against their one variable, on fresh samples of it.
struct FunctionPlot {
  Curve truth;
  std::vector<PlottedRun> runs;
  std::pair<double, double> heights;  ///< that hold the values, but for a pole
  double leastError = 0;              ///< that is worth telling from 0
};

/// The input on which y depends element by element, if any other is a single number.
std::optional<std::string> variableOf(const RunResult& result);

/// Evenly spaced on the axis.
std::vector<double> samplesOf(const Stretch& stretch);

/// The true curve is that of the run `chosen`, which must have a variable.
FunctionPlot plotFunction(const std::vector<RunResult>& results, size_t chosen, const Stretch& stretch,
                          ErrorScale scale, const std::stop_token& stop = {});

}  // namespace ulp
