#pragma once
#include "engine/diagnose/lineup.hpp"

namespace ulp {

/// Replays suspects on the slices around the culprit of an output made elsewhere. Gives the best of each name, best
/// first; none if nothing fits.
std::vector<Match> findMatches(const RunResult& result, const Lineup& lineup, const std::stop_token& stop);

}  // namespace ulp
