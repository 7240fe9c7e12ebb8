#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/search/progress.hpp"

namespace ulp {

/// What a sweep varies in the first input. Scale and offset replace a generator's own, and act on given values as they
/// are. `Length` is the extent of the op's axis. `Temperature` divides the input. `Value` is for `sweepValues`.
enum class Knob : uint8_t { Scale, Offset, Length, Temperature, Value };
inline constexpr Names<Knob, 5> knobNames{"sweep", {"scale", "offset", "length", "temperature", "x"}};

struct SweepPoint {
  double setting;
  LargestError largest;  ///< infinite if the verdict is about a NaN or an infinity; NaN if the run failed
  double budgetUlps;     ///< of the element with the largest error
  Verdict verdict;
  std::string failure;
  std::optional<double> special;  ///< the NaN or infinity that it wrongly gave
};

/// Powers of two in rising order, which reach the ends of the runs' dtypes. Offsets have both signs.
std::vector<double> settingsOf(const Experiment& experiment, Knob knob);
/// "128", or "2^64".
std::string describeSetting(double setting);

/// For each run, its largest error at each setting that its dtype holds. Outside runs cannot follow, and get no points.
std::vector<std::vector<SweepPoint>> sweep(const Experiment& experiment, Knob knob, const std::stop_token& stop = {},
                                           const Progress& progress = ignoreProgress);

/// `experiment` with the knob at `setting`, and without its outside runs.
Experiment turned(Experiment experiment, Knob knob, double setting);

/// "first wrong at offset 8", or that it holds throughout.
std::string describeBreak(const std::vector<SweepPoint>& points, Knob knob);

}  // namespace ulp
