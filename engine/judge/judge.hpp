#pragma once

#include "engine/judge/verdict.hpp"

namespace ulp {

/// Judges outputs in one pass of the reference, and then looks closer at the parts that are in doubt. Stores the
/// reference in the setting only if asked to `keep` it.
std::vector<Tally> judge(Setting& setting, const std::vector<Candidate>& candidates, bool keep,
                         const std::stop_token& stop);

/// The budget on a box of the output with its reduced axes, in ULPs.
Tensor budgetOn(const Setting& setting, const Candidate& candidate, const Tally& tally, const Box& box,
                const std::stop_token& stop);

/// The least that the budget of `truth` can be, in ULPs. It takes no time.
Tensor leastBudgetOn(const Setting& setting, const Candidate& candidate, const Truth& truth);

/// What a box of the output is held to, as numbers that a script can check.
struct Terms {
  Tensor truth;
  Tensor allowed;  ///< an element's verdict is `accepted` or better if it is no farther than this from `truth`
};

Terms termsOn(const Setting& setting, const Candidate& candidate, const Tally& tally, const Box& box, Verdict accepted,
              const std::stop_token& stop);

}  // namespace ulp
