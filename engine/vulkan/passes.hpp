#pragma once

#include <set>

#include "engine/graph/plan.hpp"

namespace ulp {

/// The instructions, other than those per slice, that each pass of a shader needs for one position.
struct Passes {
  std::vector<std::vector<int>> computed;
  std::vector<std::vector<int>> recalled;  ///< from an earlier pass
  std::set<int> held;                      ///< all that some pass recalls
};

/// Unless values may be `held` in registers, each pass computes what it needs afresh.
Passes passesOf(const Stage& stage, bool held);

}  // namespace ulp
