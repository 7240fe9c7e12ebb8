#pragma once

#include "engine/graph/plan.hpp"

namespace ulp {

/// A node's elements in a buffer.
struct Location {
  int buffer;
  Layout layout;
};

/// Turns the nodes that one stage must deliver into its instructions.
class StageBuilder {
 public:
  /// `locate` gives a node's place in memory. `isLoaded` says which nodes other stages deliver.
  StageBuilder(StageKind kind, Shape domain, Axes axes, std::function<Location(const Expr&)> locate,
               std::function<bool(const Expr&)> isLoaded);

  void deliver(const Expr& root);
  Stage finish();

 private:
  int emit(const Expr& root);
  int emitNode(const Expr& node);
  int add(Instruction instruction);
  void deliverFold(const Expr& fold);
  void deliverScatter(const Expr& scatter);
  void deliverMatmul(const Expr& matmul);

  [[nodiscard]] bool isPerSlice(const Shape& shape) const;
  [[nodiscard]] Access accessTo(int buffer, const Layout& layout) const;

  /// The access of a gather or scatter, to which its indices add steps along `axis`.
  [[nodiscard]] Access indexedAccess(const Location& location, int axis) const;

  Shape domain_;
  Axes axes_;
  std::function<Location(const Expr&)> locate_;
  std::function<bool(const Expr&)> isLoaded_;
  Stage stage_;
  NodeMap<int> emitted_;
};

}  // namespace ulp
