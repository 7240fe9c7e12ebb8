#pragma once

#include "engine/judge/whole_tests.hpp"

namespace ulp {

/// Whether something sound could have moved the true values by so many units.
using Alibi = std::function<bool(const Numbers& shift, Likeness needed)>;

/// Looks for a rival that gives the part's values clearly better than the op does. No tolerance could find such a
/// fault when it is smaller than an ULP. Returns the best one, with the test that tells the two apart.
std::optional<std::pair<RivalFound, WholeTest>> findRival(const Budget& budget, const Part& part,
                                                          const WholeTests& tests, const Alibi& alibi,
                                                          const std::stop_token& stop);

}  // namespace ulp
