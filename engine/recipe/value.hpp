#pragma once

#include <map>

#include "engine/graph/node.hpp"

namespace ulp {

class Catalog;
class StepLabels;
struct Value;
using Values = std::vector<Value>;

/// Names one step of a recipe.
struct StepLabel {
  std::string source;
  bool derived = false;  ///< part of the step's derived gradient
  std::string callee;    ///< the called op whose step it is, if calls are opened
  int call = 0;          ///< tells one call of that op from another

  [[nodiscard]] std::string text() const { return callee.empty() ? source : callee + ": " + source; }
  bool operator==(const StepLabel&) const = default;
};

/// What a primitive takes from its surroundings.
struct Context {
  DType dtype;
  DType storage;
  std::vector<int64_t> axes;  ///< counted from the end where they come from the experiment, to follow broadcasting
  bool foldScalars = false;
  int calls = 0;  ///< how deep in functions and ops
  /// Whether scaling can mend an overflow: narrow dtypes lack the room, and the reference has no need.
  bool canRescale = false;
  bool isReference = false;          ///< the graph will be widened to give the true value
  const Catalog* catalog = nullptr;  ///< of the ops that may be called; the built-in ones if there is none
  std::optional<SumOrder> order;     ///< of the recipe that was called
  StepLabels* opened = nullptr;      ///< if it is set, the steps inside a called op are labelled too
  StepLabels* noting = nullptr;      ///< of the recipe whose step is being built
  Expr ownResult;                    ///< y, while its recipe's backward steps are being built
  StepLabel step;                    ///< the one being built

  /// A tensor of lower rank broadcasts, so it has extent 1 on the axes that it lacks.
  [[nodiscard]] Axes axesOf(const Shape& shape) const;
  [[nodiscard]] int oneAxisOf(const Expr& a) const;
};

using Function = std::function<Value(const Values&, const Context&)>;

/// Text in quotes, such as a choice of a parameter.
struct Word {
  std::string text;
};
/// The `...` among indices.
struct Ellipsis {};

/// What a name in a recipe stands for. Numbers are constant tensors; `std::monostate` is None.
struct Value : std::variant<std::monostate, Expr, DType, Values, Function, Word, Ellipsis> {
  using variant::variant;

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(static_cast<const variant*>(this));
  }
  [[nodiscard]] bool isNone() const { return index() == 0; }

  /// Each throws if the value is something else.
  [[nodiscard]] Expr tensor() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] std::string word() const;

  /// A tuple's items, or else the value alone.
  [[nodiscard]] Values items() const;
  [[nodiscard]] std::vector<int64_t> integers() const;
  [[nodiscard]] Exprs tensors() const;
};

using Scope = std::map<std::string, Value, std::less<>>;

/// The f64 value of a node that depends on constants only.
std::optional<double> knownBeforeRunning(const Expr& node);

}  // namespace ulp
