#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// One operation in the text of a recipe, at one element of the result.
struct Subexpression {
  std::string label;  ///< its text, with long operands left out, after its name if it is a whole step
  std::string text;
  std::vector<size_t> operands;  ///< earlier entries; inputs and numbers have none of their own
  std::string operandValues;     ///< a line for each, as in "cos(x) = 1"
  std::string value;
  std::string truth;
  /// The error that it would make on operands that were right but for their last rounding. So a subtraction that is
  /// exact, and yet leaves nothing except those roundings, gets the blame.  It has none if it is a guard, or only
  /// passes on an infinity or NaN.
  std::optional<double> localUlps;
  double totalUlps = 0;  ///< of `value`
  Coordinates place;     ///< of `value`, if the result's element depends on several of this operation's
  std::string event;     ///< overflow, invalid operation, underflow or cancellation
};

/// Operands first, and the output last. Guards that change nothing here are left out. There are none if no step sets
/// the output, as for a derived gradient, or if there are too many to draw.
std::vector<Subexpression> subexpressionsOf(const RunResult& result, size_t output, int64_t element,
                                            const std::stop_token& stop = {});

}  // namespace ulp
