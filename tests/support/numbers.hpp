#pragma once

#include <functional>

#include "engine/reference/big_float.hpp"
#include "engine/tensor/layout.hpp"

// Tensors of MPFR numbers for the oracle, with loops of their own.

namespace ulp::test {

using Number = BigFloat;
using At = const Coordinates&;

inline void forEach(const Shape& shape, const std::function<void(At)>& visit) {
  for (int64_t element = 0; element < sizeOf(shape); ++element) visit(unravel(element, shape));
}

struct Numbers {
  Shape shape;
  std::vector<Number> values;

  /// It broadcasts.
  const Number& operator()(At at) const {
    int64_t element = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      element = element * shape[axis] + (shape[axis] == 1 ? 0 : at[at.size() - shape.size() + axis]);
    return values.at(element);
  }
  /// Counted from the end, and 1 where there is no such axis.
  [[nodiscard]] int64_t last(size_t back) const { return back > shape.size() ? 1 : shape[shape.size() - back]; }
};

inline Numbers tabulated(const Shape& shape, const std::function<Number(At)>& formula) {
  Numbers table{shape};
  forEach(shape, [&](At at) { table.values.push_back(formula(at)); });
  return table;
}

inline Number total(int64_t count, const std::function<Number(int64_t)>& term) {
  Number sum;
  for (int64_t index = 0; index < count; ++index) sum = sum + term(index);
  return sum;
}

/// `at` with another place on one axis, which may be counted from the end.
inline Coordinates with(Coordinates at, int axis, int64_t place) {
  at[axis < 0 ? axis + rankOf(at) : axis] = place;
  return at;
}

inline Number whole(int64_t value) { return static_cast<double>(value); }
inline int64_t integerOf(const Number& value) { return static_cast<int64_t>(static_cast<double>(value)); }

}  // namespace ulp::test
