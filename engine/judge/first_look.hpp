#pragma once

#include "engine/judge/verdict.hpp"

namespace ulp {

/// Streams the reference past the candidates, tile by tile. Stores it in the setting only if asked to `keep` it.
///
/// The tallies have every figure, and no verdict yet. Elements over the least that their budget can be are graded as
/// unexamined, and the farthest of them is the culprit.
std::vector<Tally> takeFirstLook(Setting& setting, const std::vector<Candidate>& candidates, bool keep,
                                 const std::stop_token& stop);

/// Throws if that would not fit in memory, so that no time need be spent on outputs that cannot be judged.
void checkMemoryForFirstLook(const Reference& reference, bool keep);

}  // namespace ulp
