#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ulp {

using Shape = std::vector<int64_t>;
using Coordinates = std::vector<int64_t>;
using Axes = std::vector<int>;

inline constexpr int maxRank = 8;
inline constexpr int64_t maxElements = int64_t{1} << 28;

inline int rankOf(const Shape& shape) { return static_cast<int>(shape.size()); }
inline int64_t divideUp(int64_t count, int64_t step) { return (count + step - 1) / step; }

/// Saturates in place of overflowing.
int64_t sizeOf(const Shape& shape);

/// "[64, 256]", for shapes and coordinates alike.
std::string describe(const Shape& shape);

/// Whole numbers parted by commas, spaces or x.
Shape parseShape(std::string_view text);

/// Throws if a tensor of this shape is past the limits.
void checkLimits(const Shape& shape);

/// NumPy's rule.
Shape broadcastShapes(const Shape& a, const Shape& b);
bool broadcastsTo(const Shape& from, const Shape& to);

/// `shape` with leading ones up to `rank`.
Shape aligned(const Shape& shape, int rank);

/// Counts a negative axis from the end. Throws if it is out of range.
int resolveAxis(int64_t axis, int rank);

/// Resolved and sorted. Throws if one is repeated.
Axes resolveAxes(const std::vector<int64_t>& axes, int rank);

Axes allAxes(int rank);
Axes otherAxes(const Axes& axes, int rank);
/// What a slice runs along: `axes`, or failing those the last axis.
Axes axesOrLast(const Axes& axes, int rank);
Shape extentsOn(const Shape& shape, const Axes& axes);

/// `shape` with extent 1 on `axes`.
Shape reducedShape(Shape shape, const Axes& axes);

/// Between coordinates and the row-major element number.
Coordinates unravel(int64_t element, const Shape& shape);

/// Broadcasts: coordinates on axes that `shape` lacks, or where its extent is 1, are ignored.
int64_t ravel(const Coordinates& coordinates, const Shape& shape);

/// `at`, moved inside `shape`. The two are aligned at their last axes, as in broadcasting.
Coordinates clampedTo(const Coordinates& at, const Shape& shape);

/// `count` positions along one axis.
struct Range {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
  bool operator==(const Range&) const = default;
};
using Box = std::vector<Range>;

Box wholeBox(const Shape& shape);
Shape shapeOf(const Box& box);

/// All of `axes`, and on the others only `coordinates`.
Box sliceThrough(const Coordinates& coordinates, const Shape& shape, const Axes& axes);

/// Where a tensor's elements lie in its storage. Strides and offset count elements.
struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static Layout rowMajor(const Shape& shape);
  static Layout columnMajor(const Shape& shape);

  [[nodiscard]] bool isRowMajor() const;
  [[nodiscard]] int64_t offsetOf(int64_t element) const;
  [[nodiscard]] Layout permuted(const Axes& order) const;
  [[nodiscard]] Layout sliced(const Box& box) const;
  [[nodiscard]] Layout withoutFirstAxis(int64_t index) const;
  [[nodiscard]] Layout broadcast(const Shape& to) const;

  /// Nothing if no strides can express it, so that a copy is needed.
  [[nodiscard]] std::optional<Layout> reshaped(const Shape& to) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace ulp
