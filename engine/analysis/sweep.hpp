#pragma once

#include "engine/analysis/inspection.hpp"

namespace ulp {

/// What a sweep varies in the first input, which must come from a generator. `Length` is the extent of the op's axis.
enum class Knob : uint8_t { Scale, Offset, Length };
inline constexpr Names<Knob, 3> knobNames{"sweep", {"scale", "offset", "length"}};

struct SweepPoint {
  double setting;
  double maxUlps;  ///< infinite if the verdict is about a NaN or an infinity; NaN if the run failed
  Verdict verdict;
};

/// For each run, its largest error at settings from small to large.
std::vector<std::vector<SweepPoint>> sweep(const Experiment& experiment, Knob knob, const std::stop_token& stop = {});

/// `experiment` with the knob at `setting`.
Experiment turned(Experiment experiment, Knob knob, double setting);

/// "first wrong at offset 8", or that it holds throughout.
std::string describeBreak(const std::vector<SweepPoint>& points, Knob knob);

}  // namespace ulp
