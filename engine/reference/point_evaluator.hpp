#pragma once

#include <stop_token>

#include "engine/graph/literal.hpp"
#include "engine/graph/scalar.hpp"

namespace ulp {

// Plain numbers have the two functions that interval.hpp gives its own.
inline std::optional<bool> truthOf(long double test) { return test != 0; }
inline long double applyTo(Primitive primitive, long double a, long double b, long double c) {
  return applyScalar(primitive, a, b, c);
}

/// Computes single elements of a graph in the number type T, and only what they need. No node rounds to its dtype.
template <class T>
class PointEvaluator {
 public:
  explicit PointEvaluator(std::stop_token stop) : stop_(std::move(stop)) {}

  T at(const Expr& node, int64_t element) { return value(cellOf(node), element); }

 private:
  /// Elementwise nodes remember their last element, which covers sharing within a formula. Others remember all.
  struct Cell {
    Expr node;
    std::vector<Cell*> operands;
    int64_t size = 0;
    int64_t lastElement = -1;
    T last = 0;
    std::unordered_map<int64_t, T> known;
  };

  Cell& cellOf(const Expr& root) {
    for (const Expr& node : topologicalOrder({root}, [&](const Expr& other) { return cells_.contains(other.get()); })) {
      Cell& cell = cells_[node.get()];
      cell.node = node;
      cell.size = sizeOf(node->shape);
      for (const Expr& operand : node->operands) cell.operands.push_back(&cells_.at(operand.get()));
    }
    return cells_.at(root.get());
  }

  const T& value(Cell& cell, int64_t element) {
    if (cell.lastElement == element) return cell.last;
    const Family family = cell.node->family();
    if (family == Family::Reduction || family == Family::Compound) return remembered(cell, element);
    cell.last = compute(cell, element);
    cell.lastElement = element;
    return cell.last;
  }

  const T& remembered(Cell& cell, int64_t element) {
    if (const auto found = cell.known.find(element); found != cell.known.end()) return found->second;
    const T result = compute(cell, element);
    return cell.known.emplace(element, result).first->second;
  }

  /// `operand`'s value at `element` of a shape that it broadcasts to.
  const T& broadcastValue(Cell& operand, int64_t element, const Shape& shape) {
    const Shape& own = operand.node->shape;
    if (operand.size == 1) return value(operand, 0);
    int64_t index = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= own.size(); ++back) {
      const int64_t extent = shape[shape.size() - back];
      if (own[own.size() - back] != 1) index += element % extent * std::exchange(stride, stride * extent);
      element /= extent;
    }
    return value(operand, index);
  }

  static T constantValue(const Literal& literal) {
    if constexpr (std::is_same_v<T, long double>) {
      return valueIn(DType::Extended, literal);
    } else {
      return literal.exact.empty() ? T(literal.value) : T::parse(literal.exact);
    }
  }

  /// The elements of `domain` that share `coordinates` off `axes`.
  static Layout sliceOf(const Shape& domain, const Axes& axes, const Coordinates& coordinates) {
    return Layout::rowMajor(domain).sliced(sliceThrough(coordinates, domain, axes));
  }

  template <class Term>
  T pairwise(Primitive combiner, int64_t begin, int64_t end, const Term& term) {
    if (end - begin == 1) return term(begin);
    if (end - begin > 256) throwIfStopped(stop_);
    const int64_t middle = (begin + end) / 2;
    const T left = pairwise(combiner, begin, middle, term);
    return applyTo(combiner, left, pairwise(combiner, middle, end, term), left);
  }

  static int64_t indexWithin(const T& index, int64_t extent) {
    return std::clamp(static_cast<int64_t>(static_cast<double>(index)), int64_t{0}, extent - 1);
  }

  T product(Cell& cell, const Coordinates& at) {
    Coordinates left = at;
    Coordinates right = at;
    left.back() = right[right.size() - 2] = 0;
    const int64_t row = ravel(left, cell.node->operands[0]->shape);
    const int64_t column = ravel(right, cell.node->operands[1]->shape);
    return pairwise(Primitive::Add, 0, cell.node->operands[0]->shape.back(), [&](int64_t k) -> T {
      const T factor = remembered(*cell.operands[0], row + k);
      return applyTo(Primitive::Mul, factor, remembered(*cell.operands[1], column + k * cell.node->shape.back()),
                     factor);
    });
  }

  T scattered(Cell& cell, const Coordinates& at) {
    const int axis = cell.node->template as<int>();
    const Shape domain = domainOf(cell.node->operands);
    const Layout slice = sliceOf(domain, {axis}, at);
    return pairwise(Primitive::Add, 0, domain[axis], [&](int64_t position) {
      const int64_t source = slice.offsetOf(position);
      const bool hit =
          indexWithin(broadcastValue(*cell.operands[1], source, domain), cell.node->shape[axis]) == at[axis];
      return hit ? value(*cell.operands[0], source) : T(0);
    });
  }

  /// Each total is an earlier one plus a run of terms whose length is a power of two, so neighbours share their work.
  T runningTotal(Cell& cell, int64_t element) {
    const Axes axes = axesOf(*cell.node.get());
    const Coordinates at = unravel(element, cell.node->shape);
    const Layout slice = sliceOf(cell.node->shape, axes, at);
    const int64_t end = at[axes[0]] + 1;
    const int64_t begin = end & (end - 1);
    const T run = pairwise(Primitive::Add, begin, end,
                           [&](int64_t position) { return value(*cell.operands[0], slice.offsetOf(position)); });
    return begin == 0 ? run : applyTo(Primitive::Add, remembered(cell, slice.offsetOf(begin - 1)), run, run);
  }

  T folded(Cell& cell, const Coordinates& at) {
    const Loop& loop = cell.node->template as<Loop>();
    const Shape domain = domainOf(cell.node->operands);
    const Layout slice = sliceOf(domain, loop.axes, {at.begin() + 1, at.end()});
    const Exprs body = topologicalOrder(loop.next);
    std::vector<T> slots(cell.operands.size());
    NodeMap<T> values;
    for (int64_t position = 0; position < sizeOf(slice.shape); ++position) {
      throwIfStopped(stop_);
      for (size_t index = position == 0 ? 0 : loop.next.size(); index < slots.size(); ++index) {
        slots[index] = broadcastValue(*cell.operands[index], slice.offsetOf(position), domain);
      }
      for (const Expr& part : body) {
        values[part.get()] = part->primitive == Primitive::Slot
                                 ? slots[part->as<int>()]
                                 : elementwise(*part.get(), [&](size_t index) -> const T& {
                                     return values[part->operands[index].get()];
                                   });
      }
      for (size_t state = 0; state < loop.next.size(); ++state) slots[state] = values[loop.next[state].get()];
    }
    return slots[at[0]];
  }

  template <class OperandAt>
  static T elementwise(const Node& node, const OperandAt& operand) {
    if (node.primitive == Primitive::Constant) return constantValue(node.as<Literal>());
    const auto last = static_cast<size_t>(std::max(infoOf(node.primitive).arity, 1) - 1);
    // Copies, since computing one operand may move another's cell on.
    const T a = operand(0);  // NOLINT(performance-unnecessary-copy-initialization)
    if (const auto holds = node.primitive == Primitive::Select ? truthOf(a) : std::nullopt)
      return operand(*holds ? 1 : 2);
    const T b = last >= 1 ? operand(1) : a;
    if constexpr (std::is_same_v<T, long double>) {
      if (node.primitive == Primitive::Charge) return applyScalar(node.primitive, a, b, operand(last), node.as<Rate>());
    }
    return applyTo(node.primitive, a, b, operand(last));
  }

  T compute(Cell& cell, int64_t element) {
    const Node& node = *cell.node.get();
    switch (node.primitive) {
      case Primitive::Input: return T(node.as<Tensor>().at(element));
      case Primitive::Position: return T(static_cast<double>(element));
      case Primitive::Reshape: return value(*cell.operands[0], element);
      case Primitive::Permute:
      case Primitive::Windows:
      case Primitive::Slice:
        return value(*cell.operands[0], viewLayout(node, Layout::rowMajor(node.operands[0]->shape))->offsetOf(element));
      case Primitive::Gather: {
        Coordinates at = unravel(element, node.shape);
        const Shape& source = node.operands[0]->shape;
        at[node.as<int>()] =
            indexWithin(broadcastValue(*cell.operands[1], element, node.shape), source[node.as<int>()]);
        return value(*cell.operands[0], ravel(at, source));
      }
      case Primitive::Sum:
      case Primitive::Max: {
        const Layout slice = sliceOf(node.operands[0]->shape, axesOf(node), unravel(element, node.shape));
        return pairwise(combinerOf(node.primitive), 0, sizeOf(slice.shape),
                        [&](int64_t position) { return value(*cell.operands[0], slice.offsetOf(position)); });
      }
      case Primitive::Matmul: return product(cell, unravel(element, node.shape));
      case Primitive::Scatter: return scattered(cell, unravel(element, node.shape));
      case Primitive::Cumsum: return runningTotal(cell, element);
      case Primitive::Fold: return folded(cell, unravel(element, node.shape));
      default:
        return elementwise(node, [&](size_t index) -> const T& {
          Cell& operand = *cell.operands[index];
          return operand.size == cell.size ? value(operand, element) : broadcastValue(operand, element, node.shape);
        });
    }
  }

  std::stop_token stop_;
  NodeMap<Cell> cells_;
};

}  // namespace ulp
