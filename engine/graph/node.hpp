#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/primitive.hpp"
#include "engine/tensor/tensor.hpp"

namespace ulp {

struct Node;
class Observer;  // opaque here; only the CPU executor calls one

/// A tensor that has a shape and a dtype but has not been computed. Cheap to copy; may be null.
struct Expr {
  std::shared_ptr<const Node> node;

  const Node* operator->() const { return node.get(); }
  [[nodiscard]] const Node* get() const { return node.get(); }
  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Expr&) const = default;
};
using Exprs = std::vector<Expr>;

template <class Value>
using NodeMap = std::unordered_map<const Node*, Value>;

/// A number that each executor rounds to its own precision.
struct Literal {
  double value = 0;
  std::string exact;  ///< a decimal or "pi"; empty if `value` is exact
  bool operator==(const Literal& other) const {
    return encode(DType::F64, value) == encode(DType::F64, other.value) && exact == other.exact;
  }
};

/// The error that `Charge` books for a result r: relative |r| + absolute.
struct Rate {
  double relative = 0;
  double absolute = 0;
  bool operator==(const Rate&) const = default;
};

struct Reduction {
  Axes axes;
  /// If set, runs of this many positions are reduced apart, and stacked on a new first axis.
  int64_t segment = 0;
  /// How many results a segment stacks: its positions i mod `lanes` are reduced apart.
  int64_t lanes = 1;
  /// That of a called recipe. A run's own choice comes before it.
  std::optional<SumOrder> order;
  bool operator==(const Reduction&) const = default;
};

/// A fold's operands are the states' starts, then the items. Its result stacks the final states on a new first axis.
struct Loop {
  Axes axes;
  Exprs next;  ///< each state after one step, in terms of slots that number the operands
  /// Set by lowering alone. The result is then flat: the first state after each step, and then the final states.
  bool keepsHistory = false;
  bool operator==(const Loop&) const = default;
};

/// Windows along `axis`, whose elements lie on a new last axis. The node's shape tells their number and size.
struct Sliding {
  int axis;
  int64_t step;
  int64_t dilation;
  bool operator==(const Sliding&) const = default;
};

/// A recipe's own backward steps: from the result and its gradient to one gradient for each further operand.
using GradientRule = std::function<Exprs(const Expr& result, const Expr& gradient)>;
using Backward = std::shared_ptr<const GradientRule>;

struct Node {
  /// `int` is an axis or a slot's number; `Axes` a permutation.
  using Detail = std::variant<std::monostate, int, Tensor, Literal, Rate, Reduction, Loop, Sliding, Axes, Box, Backward,
                              Observer*>;

  Primitive primitive;
  DType dtype;  ///< what the result is rounded to
  Shape shape;
  Exprs operands;  ///< they broadcast, and arithmetic's have the node's dtype
  Detail detail;
  int depth = 0;

  template <class T>
  [[nodiscard]] const T& as() const {
    return std::get<T>(detail);
  }
  [[nodiscard]] int rank() const { return rankOf(shape); }
  [[nodiscard]] Family family() const { return familyOf(primitive); }
};

Expr makeNode(Primitive primitive, DType dtype, Shape shape, Exprs operands = {}, Node::Detail detail = {});

/// `node` itself if the operands are the same.
Expr withOperands(const Expr& node, Exprs operands);

/// Every node that `roots` need, operands first. Nodes that `known` accepts are left out, and not looked behind.
Exprs topologicalOrder(const Exprs& roots, const std::function<bool(const Expr&)>& known = {});

/// Rebuilds a graph from the bottom: `rule` gets each node with its rebuilt operands.
using RewriteRule = std::function<Expr(const Expr& node, Exprs operands)>;
Exprs rewrite(const Exprs& roots, const RewriteRule& rule);

/// The same formulas with every float computed in `dtype`, so that casts no longer round.
Exprs retype(const Exprs& roots, DType dtype);

/// The shape that these broadcast to. A reduction, fold, cumsum or scatter runs over that of its operands.
Shape domainOf(const Exprs& nodes);
/// The axes along which it does.
Axes axesOf(const Node& node);

/// What `node` only passes on: it looks through copies, casts, markers and views.
const Node& sourceBehind(const Node& node);

/// Whether its form shows that every element is a power of two or NaN, so that multiplying by it is exact.
bool isPowerOfTwo(const Expr& node);

/// The layout that a view makes of its operand's; nothing if that takes a copy.
std::optional<Layout> viewLayout(const Node& view, const Layout& operand);

}  // namespace ulp
