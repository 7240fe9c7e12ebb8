#pragma once

#include <bit>
#include <span>

#include "engine/cpu/kernels.hpp"
#include "engine/graph/plan.hpp"

namespace ulp {

/// How a stage's elements are laid out for SIMD. A job takes `width` slices through every pass, a tile at a time.
/// A tile is a sequence of groups, each `lanes` positions of all the job's slices: slice by slice if the layout is
/// `alongSlices`, else position by position. Either way a value per slice is a short run that repeats, and a
/// reduction joins groups and then lanes, in an order that depends on the slice's length alone.
struct Tiling {
  bool alongSlices = true;
  int64_t width = 1;
  int64_t lanes = blockLength;
  int64_t tileLength = 0;  ///< in positions
  int64_t jobLength = 0;
  int64_t sliceRun = 0;  ///< no job takes slices from two runs of this many
  int64_t jobs = 0;

  [[nodiscard]] int64_t groupSize() const { return lanes * width; }
  [[nodiscard]] int64_t perSliceSize() const { return alongSlices ? groupSize() : width; }

  /// A compiled loop runs along rows of blocks, which are a slice's blocks or a position's. Where those are few, it is
  /// turned: a row is then one block of each slice, or of each position.
  [[nodiscard]] bool turnsLoops() const {
    return alongSlices ? tileLength < 16 * blockLength && width > 1
                       : width < 8 * blockLength && tileLength >= blockLength;
  }

  /// Elements that `positions` take up, padding included.
  [[nodiscard]] int64_t sizeOf(int64_t positions) const { return ((positions + lanes - 1) & -lanes) * width; }

  [[nodiscard]] int64_t indexOf(int64_t slice, int64_t position) const {
    if (!alongSlices) return position * width + slice;
    return (position & -blockLength) * width + slice * blockLength + (position & (blockLength - 1));
  }
};

/// A larger result would only push its inputs out of the cache.
inline constexpr int64_t uncachedBytes = int64_t{12} << 20U;

/// Gives a map whose tensors do not all lie in one run slices and positions, so that tiles lie in few runs.
void splitIntoSlices(Stage& map);

Tiling chooseTiling(const Stage& stage);

/// A rectangle of a stage's slices and positions.
struct Tile {
  const Stage& stage;
  const Tiling& tiling;
  int64_t firstSlice;
  int64_t slices;
  int64_t firstPosition;
  int64_t positions;

  /// Where the tile's element `index` lies in `access`.
  [[nodiscard]] int64_t offsetOf(const Access& access, int64_t index) const;

  [[nodiscard]] int64_t startOf(const Access& access) const;

  /// The offset of the first element, if the tile lies in memory just as it does in a register.
  [[nodiscard]] std::optional<int64_t> contiguousOffset(const Access& access) const;

  /// A patch in element offsets.
  struct Part {
    int64_t index, offset, rows, columns, tileRowStride, rowStride, columnStride;
  };

  /// Covers the tile with evenly strided parts.
  template <class Visit>
  void forEachPart(const Access& access, Visit visit) const;

  /// Covers the tile, less its padding, with runs of (first index, count). Each slice's positions come in order.
  template <class Visit>
  void forEachRun(Visit visit) const {
    if (!tiling.alongSlices) {
      for (int64_t position = 0; position < positions; ++position) visit(position * tiling.width, slices);
    } else if (tiling.width == 1) {
      visit(int64_t{0}, positions);
    } else {
      for (int64_t position = 0; position < positions; position += blockLength) {
        const int64_t count = std::min(blockLength, positions - position);
        if (count == blockLength) visit(position * tiling.width, slices * blockLength);
        for (int64_t slice = 0; count < blockLength && slice < slices; ++slice)
          visit(tiling.indexOf(slice, position), count);
      }
    }
  }
};

/// Receives the operands of an `Observe` node tile by tile, from several threads at once, so that a result can be
/// judged without its reference ever being stored.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// Any tiles before this no longer count.
  virtual void begin() = 0;

  /// `elements` gives row-major element numbers. The operands are in the node's carrier.
  virtual void observe(const Tile& tile, const Access& elements, std::span<const Operand> operands) = 0;
};

inline int64_t offsetAlong(int64_t index, const Shape& extents, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = extents.size() - 1; axis > 0; --axis) {
    offset += index % extents[axis] * strides[axis];
    index /= extents[axis];
  }
  return offset + index * strides[0];
}

/// How many of `count` indices from `first` on lie on one run of the last axis.
inline int64_t runLength(int64_t first, int64_t count, const Shape& extents) {
  return extents.size() == 1 ? count : std::min(count, extents.back() - first % extents.back());
}

inline std::optional<int64_t> Tile::contiguousOffset(const Access& access) const {
  if (tiling.width != 1 || access.positionStrides.back() != 1 || positions % blockLength != 0 ||
      runLength(firstPosition, positions, stage.positionExtents) != positions) {
    return std::nullopt;
  }
  return startOf(access);
}

inline int64_t Tile::startOf(const Access& access) const {
  return access.offset + offsetAlong(firstSlice, stage.sliceExtents, access.sliceStrides) +
         offsetAlong(firstPosition, stage.positionExtents, access.positionStrides);
}

template <class Visit>
void Tile::forEachPart(const Access& access, Visit visit) const {
  const int64_t sliceStride = access.sliceStrides.back();
  const int64_t stride = access.positionStrides.back();
  for (int64_t slice = 0, across = 0; slice < slices; slice += across) {
    across = runLength(firstSlice + slice, slices - slice, stage.sliceExtents);
    const int64_t start = access.offset + offsetAlong(firstSlice + slice, stage.sliceExtents, access.sliceStrides);
    for (int64_t position = 0, along = 0; position < positions; position += along) {
      along = runLength(firstPosition + position, positions - position, stage.positionExtents);
      const int64_t offset =
          start + offsetAlong(firstPosition + position, stage.positionExtents, access.positionStrides);
      const int64_t index = tiling.indexOf(slice, position);
      if (!tiling.alongSlices) {
        visit(Part{index, offset, along, across, tiling.width, stride, sliceStride});
      } else if (tiling.width == 1) {
        visit(Part{index, offset, 1, along, 0, 0, stride});
      } else if (along < 2 * blockLength || position % blockLength != 0) {  // one group's worth
        along = std::min(along, blockLength - position % blockLength);
        visit(Part{index, offset, across, along, blockLength, sliceStride, stride});
      } else {
        along &= -blockLength;
        for (int64_t row = 0; row < across; ++row) {
          visit(Part{index + row * blockLength, offset + row * sliceStride, along / blockLength, blockLength,
                     tiling.groupSize(), stride * blockLength, stride});
        }
      }
    }
  }
}

}  // namespace ulp
