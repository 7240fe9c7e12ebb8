#pragma once

#include "engine/judge/part.hpp"
#include "engine/judge/witness.hpp"

namespace ulp {

/// The least that an element's budget can be, beyond half an ULP. It needs no witness, and good output stays within it.
struct LeastBudget {
  double perBound = 0;
  double perValue = 0;

  template <class T>
  [[nodiscard]] T at(T truth, T bound) const {
    return bound * static_cast<T>(perBound) + (std::isfinite(truth) ? std::abs(truth) * static_cast<T>(perValue) : 0);
  }
};

LeastBudget leastBudgetOf(const Setting& setting, const Candidate& candidate);

/// How many times their witnesses' spread some quantities may be, so that among `tests` of them a sound kernel goes
/// past that with a chance under 1 in 10,000.
double spreadsAllowed(double tests);

/// What one source of error does to each element of a part, in the part's units.
struct Spread {
  explicit Spread(size_t size) : centre(size), variance(size), slack(size), lean(size) {}

  /// If `systematic`, the runs scatter about their mean, and else about 0.
  static Spread of(std::vector<Tensor> runs, bool systematic);
  void add(const Spread& other, double weight = 1);

  std::vector<std::pair<Tensor, double>>
      runs;  ///< with weights; those `witnessRuns` apart add up to one kernel's errors
  Numbers centre;
  Numbers variance;
  Numbers slack;  ///< what it may add besides, of which no runs tell
  Numbers lean;   ///< how far it may move all elements the same way, which the runs never do
};

/// What a sound kernel may lose on one output.
class Budget {
 public:
  Budget(const Setting& setting, const Candidate& candidate);

  [[nodiscard]] const Setting& setting() const { return setting_; }
  [[nodiscard]] const Candidate& candidate() const { return candidate_; }
  [[nodiscard]] const Reference::Output& output() const { return setting_.reference.outputs()[candidate_.output]; }
  /// The output in the steps that libraries use.
  [[nodiscard]] const Expr& witness() const { return program_.outputs[candidate_.output].value; }
  [[nodiscard]] const StepLabels& witnessLabels() const { return *program_.labels; }

  /// Of sound kernels that use the declared arithmetic.
  [[nodiscard]] Spread spreadOn(const Part& part, const std::stop_token& stop) const;
  /// Of kernels that compute `root` in `arithmetic`.
  [[nodiscard]] Spread spreadIn(const Arithmetic& arithmetic, const Expr& root, const Part& part,
                                const std::stop_token& stop) const;
  /// What the errors of the sums in `arithmetic` pile up to.
  [[nodiscard]] Spread driftIn(const Arithmetic& arithmetic, const Part& part, const std::stop_token& stop) const;
  /// What a store loses by `rounding`, beyond the half ULP of rounding to nearest.
  [[nodiscard]] Spread storingBy(Rounding rounding, const Part& part) const;

  /// How far from its centre a spread lets an element lie before it is stored.
  [[nodiscard]] double reachOf(const Spread& spread, size_t index) const {
    return spreadsAllowed_ * std::sqrt(spread.variance[index]) + spread.slack[index];
  }
  /// The budget in the part's units, given what `spreadOn` found.
  [[nodiscard]] double at(const Part& part, const Spread& sound, size_t index) const {
    return part.ulp[index] / 2 + std::max(part.least[index], std::abs(sound.centre[index]) + reachOf(sound, index));
  }

  /// The budget on a box of the output with its reduced axes, in ULPs.
  [[nodiscard]] Tensor ulpsOn(const Box& box, const Refinements& refinements, const std::stop_token& stop) const;

 private:
  void addTensorCore(Spread& spread, const TensorCore& core, const Part& part, const std::stop_token& stop) const;

  const Setting& setting_;
  Candidate candidate_;
  Program program_;
  double spreadsAllowed_;
};

/// The coarser of the dtypes that steps and sums are rounded to.
DType coarsestOf(const Arithmetic& settled);

/// The most terms of any sum behind `root`.
int64_t longestSumIn(const Expr& root);

}  // namespace ulp
