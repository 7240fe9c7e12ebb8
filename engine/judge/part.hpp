#pragma once

#include "engine/judge/verdict.hpp"

namespace ulp {

using Numbers = std::vector<double>;

/// A box of an output beside its true values, small enough to be computed many times over.
///
/// Errors are given in multiples of each element's own unit, which keeps their squares in range in any dtype.
struct Part {
  Part(const Setting& setting, const Candidate& candidate, const Refinements& refinements, Box where,
       const std::stop_token& stop);

  [[nodiscard]] size_t size() const { return got.size(); }
  [[nodiscard]] double unit(size_t index) const { return reinterpret_cast<const double*>(units.storage())[index]; }
  /// The element's number in the whole output.
  [[nodiscard]] int64_t elementAt(size_t index) const { return places.offsetOf(static_cast<int64_t>(index)); }

  Box box;
  Layout places;
  Numbers got;
  Numbers truth;
  Tensor units;

  // In units:
  Numbers error;  ///< 0 unless the element `counts`
  Numbers ulp;
  Numbers least;  ///< the least that its budget can be, beyond half an ULP

  /// What an element's verdict is without any budget: that of an infinity or NaN, or `convention` where that applies.
  std::vector<Verdict> outright;
  std::vector<uint8_t> counts;  ///< whether it is for a budget to judge
  std::vector<int32_t> slice;   ///< the number of its slice within the part
  int32_t slices = 0;
};

/// The shape in which to take an output piece by piece: as large as is quick, and cut only where that saves work.
Shape partShapeOf(const Expr& value);

/// The piece of that shape that holds `element`.
Box partAround(int64_t element, const Shape& whole, const Shape& piece);

/// Every piece of `box`, in row-major order.
std::vector<Box> partsOf(const Box& box, const Shape& piece);

/// Any tensor's elements, in row-major order.
Numbers numbersOf(const Tensor& tensor);

}  // namespace ulp
