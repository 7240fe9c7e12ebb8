#pragma once

#include "engine/judge/shortcuts.hpp"
#include "engine/judge/whole_tests.hpp"

namespace ulp {

/// A shortcut that is granted, by its place in the list.
struct Grant {
  enum class Form : uint8_t { Whole, Lesser, Reenacted };

  size_t shortcut;
  Form form = Form::Whole;
  bool operator==(const Grant&) const = default;
};

/// The verdict on one part of an output.
struct CloserLook {
  Verdict verdict = Verdict::Rounding;
  std::vector<uint8_t> grades;  ///< as in a tally

  Finding culprit;
  double severity = 0;  ///< how many times its allowance the culprit is off
  std::vector<Grant> grants;
  std::optional<WholeTest> failedTest;
  std::optional<RivalFound> rival;
};

/// Holds a part to its budget, and if it is over, to the fewest shortcuts that explain it. It starts from those that
/// other parts were `granted`.
CloserLook takeCloserLook(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part,
                          const std::vector<Grant>& granted, bool triesRivals, const std::stop_token& stop);

/// The most that each element may be off on the side that it is, in the part's units, with the shortcuts so
/// `described`.
Numbers allowanceOn(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part,
                    const std::vector<std::string>& described, const std::stop_token& stop);

}  // namespace ulp
