#pragma once

#include "engine/judge/budget.hpp"

namespace ulp {

/// Something that good libraries do to save time, at the price of errors over the budget.
struct Shortcut {
  std::string description;  ///< a clause, such as "`p` is kept in bf16"
  std::function<Spread(const Part&, const std::stop_token&)> spreadOn;
  bool isDear = false;     ///< so it is tried only if the others fail
  bool isCapped = false;   ///< it could lose everything, and is no excuse for more than `capShare` of a slice's size
  bool isKnown = false;    ///< to have been taken, so that it needs no evidence
  bool isUsual = false;    ///< so that it is never ruled out
  bool isPlain = false;    ///< its mark is so plain that the errors must speak for it, and not merely allow it
  std::string lesserForm;  ///< if it has one: the description of the same with a quarter of the errors
  Roundings::Nodes kept;   ///< the step that it rounds, if that can be reenacted
  bool isAlike = false;    ///< that step has the same value in every kernel, so only its real rounding is an excuse
};

inline constexpr double capShare = 0.05;

/// Those that could apply to the budget's output. They refer to the budget.
std::vector<Shortcut> shortcutsFor(const Budget& budget);

/// The error that a shortcut excuses at each element by the op's `[floor]`; null if it has none.
Expr floorOf(const Setting& setting, const Candidate& candidate);

}  // namespace ulp
