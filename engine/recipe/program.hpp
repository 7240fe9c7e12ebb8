#pragma once

#include "engine/recipe/interpreter.hpp"

namespace ulp {

/// An op with everything that it is applied to.
struct Problem {
  OpHandle op;
  std::map<std::string, Tensor> inputs;  ///< `dy` asks for gradients
  std::vector<int64_t> axes{-1};
  bool keepDims = false;
  std::map<std::string, std::string> parameters;

  std::shared_ptr<const Recipe> ownDefinition;  ///< of an open op

  bool operator==(const Problem&) const = default;

  /// The recipe that says what the true value is.
  [[nodiscard]] const Recipe& definition() const { return ownDefinition ? *ownDefinition : op->stable(); }
  [[nodiscard]] const Tensor& first() const;

  /// Within the first input; none if the op takes none.
  [[nodiscard]] Axes resolvedAxes() const;
  [[nodiscard]] int64_t sliceLength() const { return sizeOf(extentsOn(first().shape(), resolvedAxes())); }
  /// What a slice runs along in an input or output of this rank.
  [[nodiscard]] Axes sliceAxes(int rank) const {
    return axesOrLast(rank == first().rank() ? resolvedAxes() : Axes(), rank);
  }
};

/// One recipe applied to a problem, as a graph.
struct Program {
  struct Output {
    std::string name;
    Expr value;  ///< reduced axes are still there, at extent 1; null for a statistic that the recipe lacks
    Shape shape;
    DType storage;
  };
  std::vector<Output> outputs;
  Arithmetic arithmetic;  ///< with storage and compute settled
  Context context;
  Scope scope;  ///< the inputs, parameters and outputs
  std::shared_ptr<StepLabels> labels;
  std::shared_ptr<const Recipe> recipe;  ///< the graph's backward steps point into these two
  OpHandle op;

  /// Throws if the recipe lacks it.
  [[nodiscard]] const Expr& valueOf(size_t output) const;
  /// The float inputs by name, dy included.
  [[nodiscard]] std::map<std::string, Expr> floatInputs(const Problem& problem) const;
};

/// `arithmetic` with the recipe's choices and the defaults in what was left open.
Arithmetic settle(Arithmetic arithmetic, const Recipe& recipe, DType defaultStorage);

/// Whether the op takes `name` as floats, to be rounded to the storage dtype.
bool isFloatInput(const Problem& problem, const std::string& name);

/// The shape that suits an input, given those before it.
Shape usualShape(const Problem& problem, const InputInfo& info);

/// Throws if one input does not suit its role.
void checkInput(const Problem& problem, const InputInfo& info);

/// Throws what the op's own checks say of the inputs so far, which must include those that it needs.
void checkProblem(const Problem& problem);

enum class Purpose : uint8_t {
  Run,
  OpenedRun,  ///< the steps inside called ops get labels of their own
  Reference,
};

/// Checks the problem, whose float inputs are already in the storage dtype, and builds its graph.
Program compile(const Problem& problem, const Recipe& recipe, const Arithmetic& settled,
                Purpose purpose = Purpose::Run);

/// The op's definition computed in f64: near the true value, where no certificate is needed.
Program compileInF64(const Problem& problem, DType storage);

}  // namespace ulp
