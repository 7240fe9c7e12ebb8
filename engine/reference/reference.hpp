#pragma once

#include <span>

#include "engine/recipe/program.hpp"

namespace ulp {

/// The op's true value on a problem's stored inputs: its definition in wider arithmetic, with an error bound.
class Reference {
 public:
  struct Output {
    std::string name;
    Shape shape;
    DType storage;
    Expr value;     ///< in f64, or in extended precision for f64 storage
    Expr budget;    ///< what a sound algorithm may lose before its result is stored
    Expr scale;     ///< the magnitude whose budget is the floor
    Expr disputed;  ///< not zero where the op has no agreed value
  };

  /// One element, good to `tolerance` ULP unless it is not `certified`.
  struct Element {
    long double value = 0;
    long double budget = 0;
    bool certified = false;
  };
  static constexpr double tolerance = 0.01;

  Reference(const Problem& problem, DType storage);

  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  [[nodiscard]] DType storage() const { return storage_; }

  /// The default compute dtype, for which budgets hold.
  [[nodiscard]] DType working() const { return working_; }

  /// An output's value is off by at most its budget times this.
  [[nodiscard]] double shrink() const { return shrink_; }

  /// The most that a budget may be, as a share of the value or else of the floor's magnitude. Only an open op has
  /// such a limit: its bound is carried through the very formula under test, and so would excuse any cancellation.
  [[nodiscard]] double budgetLimit() const { return budgetLimit_; }

  /// Computes single elements again, in as much precision as each needs, up to 4,096 bits.
  /// Finite `budgets`, if the caller has them, save computing those again.
  [[nodiscard]] std::vector<Element> refine(size_t output, std::span<const int64_t> elements,
                                            const std::stop_token& stop,
                                            std::span<const long double> budgets = {}) const;

  /// Every output in f64, good to `tolerance` ULP, and how many elements could not be made so.
  [[nodiscard]] std::pair<std::vector<Tensor>, int64_t> sharpValues(const std::stop_token& stop) const;

  /// How many elements of one tensor `refine` has to go through for `element`.
  [[nodiscard]] int64_t termsOf(size_t output, int64_t element) const;

 private:
  DType storage_;
  DType working_;
  double shrink_ = 0;
  double budgetLimit_ = infinity;
  std::vector<Output> outputs_;
};

}  // namespace ulp
