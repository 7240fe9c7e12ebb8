#pragma once

#include "engine/graph/compose.hpp"

namespace ulp {

/// Carries an error from each node of a graph to the next, as more graph. A null error stands for none.
class Propagation {
 public:
  virtual ~Propagation() = default;

  Exprs errorsOf(const Exprs& roots);

 protected:
  /// A float node's error, once its operands have theirs.
  virtual Expr step(const Expr& node) = 0;

  [[nodiscard]] Expr of(const Expr& node) const { return errors_.at(node.get()); }

  /// The error of a view, a gather or a reduction that treats its first operand's error as it does its value.
  [[nodiscard]] Expr movedAlong(const Expr& node) const;

  static Expr plus(const Expr& a, const Expr& b) { return a && b ? a + b : (a ? a : b); }
  static Expr orZero(const Expr& error, const Expr& node) { return error ? error : constantLike(0, node); }
  static Expr whole(const Expr& error, const Expr& node) { return broadcast(orZero(error, node), node->shape); }

 private:
  Expr throughFold(const Expr& node);

  NodeMap<Expr> errors_;
  Exprs bodies_;  // a freed node's address could come back as another's
};

}  // namespace ulp
