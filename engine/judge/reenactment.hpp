#pragma once

#include <map>

#include "engine/graph/executable.hpp"
#include "engine/judge/shortcuts.hpp"

namespace ulp {

/// The witness on one part, with some of its steps really rounded to the storage dtype.
///
/// Stretched grids tell how large a rounding may be, but a slice's sum rounds only once, and any small fault would pass
/// for that. This tells what the rounding is.
class Reenactment {
 public:
  /// Numbers of shortcuts that keep a step, rising.
  using Steps = std::vector<size_t>;
  /// Which way values go that a kernel's own noise could tip over a tie.
  enum class Tip : int8_t { Inward = -1, None, Outward };

  Reenactment(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part, std::stop_token stop);

  /// The steps that bring it nearest to the output.
  Steps nearest(Tip tip);
  /// How far the output is from it; 0 if storing explains the rest.
  double misfit(const Steps& steps, Tip tip);
  const Spread& spreadOf(const Steps& steps);

 private:
  void findPlainSlices();
  Numbers errorsWith(const Steps& steps, Tip tip);
  /// What storing an element loses once it is off by `error`, which may have moved it to a wider gap.
  [[nodiscard]] double halfUlpAt(size_t index, double error) const;
  Steps descend(Steps steps, Tip tip);

  const Part& part_;
  DType stored_;
  std::stop_token stop_;
  Steps all_;
  /// By slice: whether it is right as it is. A kernel may take a shortcut in its scalar tail alone.
  std::vector<bool> isPlain_;
  Tensor switches_;  // by shortcut
  Tensor nudge_;
  std::unique_ptr<Executable> executable_;
  std::map<std::pair<Steps, Tip>, double> misfits_;
  std::map<Steps, Spread> spreads_;
};

}  // namespace ulp
