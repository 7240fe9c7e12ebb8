#include "engine/tensor/layout.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/tensor/text.hpp"

namespace ulp {

int64_t sizeOf(const Shape& shape) {
  int64_t size = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size)) size = std::numeric_limits<int64_t>::max();
  }
  return size;
}

std::string describe(const Shape& shape) { return "[" + joined(shape) + "]"; }

Shape parseShape(std::string_view text) {
  std::string list = lowerCase(text);
  for (const std::string_view separator : {"×", "x", ",", "(", ")", "[", "]"}) list = replaced(list, separator, " ");
  Shape shape;
  for (const std::string_view word : split(list, ' ')) {
    if (word.empty()) continue;
    const double extent = parseNumber(word).value_or(0.5);
    if (extent != std::trunc(extent) || std::abs(extent) > 1e15)
      throw Error("'{}' is not a whole number of up to 15 digits", excerpt(word));
    shape.push_back(static_cast<int64_t>(extent));
  }
  return shape;
}

void checkLimits(const Shape& shape) {
  if (rankOf(shape) > maxRank) throw Error("rank {} is past the limit of {}", shape.size(), maxRank);
  Shape occupied = shape;  // an empty tensor's other extents still size its reductions
  for (int64_t& extent : occupied) {
    if (extent < 0) throw Error("shape {} has a negative extent", describe(shape));
    extent = std::max<int64_t>(extent, 1);
  }
  if (sizeOf(occupied) > maxElements) throw Error("shape {} is past the limit of 2^28 elements", describe(shape));
}

Shape aligned(const Shape& shape, int rank) {
  Shape padded(std::max(rank - rankOf(shape), 0), 1);
  padded.insert(padded.end(), shape.begin(), shape.end());
  return padded;
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  Shape result = aligned(a, rankOf(b));
  const Shape other = aligned(b, rankOf(a));
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) {
      throw Error("shapes {} and {} do not broadcast", describe(a), describe(b));
    }
  }
  return result;
}

bool broadcastsTo(const Shape& from, const Shape& to) {
  return std::ranges::equal(aligned(from, rankOf(to)), to, [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

int resolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw Error("axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolveAxes(const std::vector<int64_t>& axes, int rank) {
  Axes resolved;
  for (const int64_t axis : axes) resolved.push_back(resolveAxis(axis, rank));
  std::ranges::sort(resolved);
  if (const auto twice = std::ranges::adjacent_find(resolved); twice != resolved.end()) {
    throw Error("axis {} is repeated", *twice);
  }
  return resolved;
}

Axes allAxes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes otherAxes(const Axes& axes, int rank) {
  Axes others = allAxes(rank);
  for (const int axis : axes) std::erase(others, axis);
  return others;
}

Axes axesOrLast(const Axes& axes, int rank) { return axes.empty() ? Axes(std::min(rank, 1), rank - 1) : axes; }

Shape extentsOn(const Shape& shape, const Axes& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(shape[axis]);
  return extents;
}

Shape reducedShape(Shape shape, const Axes& axes) {
  for (const int axis : axes) shape[axis] = 1;
  return shape;
}

Coordinates unravel(int64_t element, const Shape& shape) {
  Coordinates coordinates(shape.size());
  for (int axis = rankOf(shape) - 1; axis >= 0 && element > 0; --axis) {
    coordinates[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return coordinates;
}

int64_t ravel(const Coordinates& coordinates, const Shape& shape) {
  const size_t skipped = coordinates.size() - shape.size();
  int64_t element = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) element = element * shape[axis] + coordinates[skipped + axis];
  }
  return element;
}

Coordinates clampedTo(const Coordinates& at, const Shape& shape) {
  Coordinates inside(shape.size());
  for (size_t back = 1; back <= std::min(at.size(), shape.size()); ++back) {
    const size_t axis = shape.size() - back;
    inside[axis] = std::max<int64_t>(std::min(at[at.size() - back], shape[axis] - 1), 0);
  }
  return inside;
}

Box wholeBox(const Shape& shape) {
  Box box;
  for (const int64_t extent : shape) box.push_back({0, extent});
  return box;
}

Shape shapeOf(const Box& box) {
  Shape shape;
  for (const Range& range : box) shape.push_back(range.count);
  return shape;
}

Box sliceThrough(const Coordinates& coordinates, const Shape& shape, const Axes& axes) {
  Box box = wholeBox(shape);
  for (const int axis : otherAxes(axes, rankOf(shape))) {
    if (shape[axis] > 1) box[axis] = {coordinates[axis], 1};
  }
  return box;
}

Layout Layout::rowMajor(const Shape& shape) {
  Layout layout{shape, Shape(shape.size(), 1)};
  for (int axis = rankOf(shape) - 1; axis > 0; --axis) layout.strides[axis - 1] = layout.strides[axis] * shape[axis];
  return layout;
}

Layout Layout::columnMajor(const Shape& shape) {
  Axes reversed = allAxes(rankOf(shape));
  std::ranges::reverse(reversed);
  return rowMajor(extentsOn(shape, reversed)).permuted(reversed);
}

bool Layout::isRowMajor() const {
  int64_t expected = 1;
  for (int axis = rankOf(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return sizeOf(shape) == 0;
    expected *= shape[axis];
  }
  return true;
}

int64_t Layout::offsetOf(int64_t element) const {
  int64_t at = offset;
  for (int axis = rankOf(shape) - 1; axis >= 0 && element > 0; --axis) {
    at += element % shape[axis] * strides[axis];
    element /= shape[axis];
  }
  return at;
}

Layout Layout::permuted(const Axes& order) const {
  return {extentsOn(shape, order), extentsOn(strides, order), offset};
}

Layout Layout::sliced(const Box& box) const {
  Layout layout{shapeOf(box), strides, offset};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    layout.offset += box[axis].start * strides[axis];
    layout.strides[axis] *= box[axis].step;
  }
  return layout;
}

Layout Layout::withoutFirstAxis(int64_t index) const {
  return {{shape.begin() + 1, shape.end()}, {strides.begin() + 1, strides.end()}, offset + index * strides[0]};
}

Layout Layout::broadcast(const Shape& to) const {
  Layout layout{to, Shape(to.size(), 0), offset};
  const size_t added = to.size() - shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) layout.strides[added + axis] = strides[axis];
  }
  return layout;
}

std::optional<Layout> Layout::reshaped(const Shape& to) const {
  Layout layout = rowMajor(to);
  layout.offset = offset;
  if (isRowMajor()) return layout;
  // From the last axis on, new axes are carved out of runs of evenly spaced elements.
  int source = rankOf(shape) - 1;
  int64_t left = 1;
  int64_t stride = 1;
  for (int axis = rankOf(to) - 1; axis >= 0; --axis) {
    for (; left % to[axis] != 0; --source) {
      if (shape[source] == 1) continue;
      if (left == 1) stride = strides[source];
      if (strides[source] != stride * left) return std::nullopt;
      left *= shape[source];
    }
    layout.strides[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return layout;
}

}  // namespace ulp
