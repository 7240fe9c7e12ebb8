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
    Expr bound;     ///< about what the definition's steps may lose in the default compute dtype
    double shrink;  ///< `value` is off by at most `bound` times this
    Expr scale;     ///< the magnitude under whose rounding noise a tail may be lost
    Expr disputed;  ///< not zero where the op has no agreed value
  };

  /// One element, good to `tolerance` ULP unless it is not `certified`.
  struct Element {
    long double value = 0;
    long double bound = infinity;
    bool certified = false;
  };
  static constexpr double tolerance = 0.01;

  Reference(const Problem& problem, DType storage);

  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }

  [[nodiscard]] DType storage() const { return storage_; }

  /// The default compute dtype.
  [[nodiscard]] DType working() const { return defaultCompute(storage_); }

  /// What a caller knows that saves work on one element.
  struct Hint {
    long double bound;       ///< computed again unless it is finite
    long double enough = 0;  ///< an error that would do, if it is over the usual tolerance
  };

  /// Computes single elements again, in as much precision as each needs, up to 4,096 bits.
  [[nodiscard]] std::vector<Element> refine(size_t output, std::span<const int64_t> elements,
                                            const std::stop_token& stop, std::span<const Hint> hints = {}) const;

  /// Every output in f64, good to `tolerance` ULP, and how many elements could not be made so.
  [[nodiscard]] std::pair<std::vector<Tensor>, int64_t> sharpValues(const std::stop_token& stop) const;

  /// How many elements of one tensor `refine` has to go through for `element`.
  [[nodiscard]] int64_t termsOf(size_t output, int64_t element) const;

 private:
  DType storage_;

  std::vector<Output> outputs_;
};

}  // namespace ulp
