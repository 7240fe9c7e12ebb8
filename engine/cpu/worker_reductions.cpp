// A worker's sums and maxima. Neighbouring groups are joined pairwise, within a tile and then across tiles like the
// carries of a counter. Last, the lanes are joined by halves.

#include <cstring>

#include "engine/cpu/worker.hpp"

namespace ulp {
namespace {

size_t kindOf(const Instruction& reduction) { return reduction.primitive == Primitive::Max ? 1 : 0; }

}  // namespace

void Worker::combine(const Instruction& reduction, std::byte* out, const std::byte* a, const std::byte* b,
                     int64_t count) const {
  const Kernel kernel = kernels_[reduction.dtype].arithmetic[static_cast<size_t>(combinerOf(reduction.primitive))];
  compute(reduction.dtype, kernel, {out, {{{a}, {b}}}, count});
}

/// Gives the tile's one joined group: in `out`, unless it had only one.
const std::byte* Worker::joinGroups(const Instruction& reduction, const Tile& tile, std::byte* out) {
  const Kernels& kernels = kernels_[reduction.dtype];
  const int64_t bytes = elementBytes_[reduction.operands[0]];
  const int64_t group = tiling_.groupSize();
  const std::byte* level = values_[reduction.operands[0]].data;

  // Padding is nobody's data, and a tile that is read in place has none.
  if (const int64_t gap = -tile.positions & (tiling_.lanes - 1); gap > 0) {
    for (int64_t slice = 0; slice < (tiling_.alongSlices ? tiling_.width : 1); ++slice) {
      kernels.fill(const_cast<std::byte*>(level) + tiling_.indexOf(slice, tile.positions) * bytes,
                   tiling_.alongSlices ? gap : gap * tiling_.width,
                   reduction.primitive == Primitive::Max ? -infinity : -0.0);
    }
  }
  const int shift = isNarrow(reduction.dtype) ? 1 : 3;  // a narrow dtype rounds after each pair
  const int64_t radix = int64_t{1} << shift;
  const auto join = [&](int64_t count, std::byte* to, const std::byte* from, int64_t results) {
    if (count == 0 || results == 0) return;
    compute(reduction.dtype, kernels.joinGroups[kindOf(reduction)][count - 1],
            {to, {{{from}, {nullptr, group - 1}}}, results * group});
  };
  for (int64_t groups = (tile.positions + blockLength - 1) / blockLength; groups > 1;
       groups = (groups + radix - 1) >> shift) {
    std::byte* next = groups <= radix ? out : at(schedule_.spare);
    const int64_t whole = groups >> shift;
    join(radix, next, level, whole);
    join(groups & (radix - 1), next + whole * group * bytes, level + whole * radix * group * bytes, 1);
    level = next;
  }
  return level;
}

void Worker::accumulate(int index, const Tile& tile, int64_t number) {
  const Instruction& reduction = stage_.instructions[index];
  const int64_t groupBytes = tiling_.groupSize() * elementBytes_[index];
  const int waiting = std::popcount(static_cast<uint64_t>(number));
  const int due = number == lastTile_ ? waiting : std::countr_one(static_cast<uint64_t>(number));
  std::byte* top = at(schedule_.registers[index].partials) + waiting * groupBytes;
  const std::byte* level = joinGroups(reduction, tile, top);
  for (int carry = 0; carry < due; ++carry) {
    top -= groupBytes;
    combine(reduction, top, top, level, tiling_.groupSize());
    level = top;
  }
  if (number == lastTile_) return finishReduction(index, tile, level);
  if (level != top) std::memcpy(top, level, groupBytes);
}

void Worker::finishReduction(int index, const Tile& tile, const std::byte* lanes) {
  const Instruction& reduction = stage_.instructions[index];
  const int64_t bytes = elementBytes_[index];
  const int64_t group = tiling_.groupSize();
  std::byte* result = registerOf(index, 0);
  const int64_t stacked = std::get<Reduction>(reduction.detail).lanes;
  if (stacked > 1) {
    result = const_cast<std::byte*>(lanes);
  } else if (tiling_.alongSlices && !isNarrow(reduction.dtype)) {
    kernels_[reduction.dtype].joinLanes[kindOf(reduction)]({result, {{{lanes}}}, group});
  } else if (tiling_.lanes == 1) {
    std::memcpy(result, lanes, group * bytes);
  } else {
    // Along slices the upper lanes compute rubbish, which nobody reads.
    for (int64_t half = tiling_.lanes / 2; half > 0; half /= 2) {
      const int64_t distance = tiling_.indexOf(0, half);
      std::byte* out = half == 1 ? result : at(schedule_.registers[index].partials);
      combine(reduction, out, lanes, lanes + distance * bytes, tiling_.alongSlices ? group : distance);
      lanes = out;
    }
    if (tiling_.alongSlices) spread(index, result);
  }
  for (int64_t lane = 0; stage_.kind == StageKind::Segments && lane < stacked; ++lane) {
    store(index, {stage_, tiling_, tile.firstSlice, tile.slices, 0, 1}, result + tiling_.indexOf(0, lane) * bytes,
          tile.firstPosition / tiling_.jobLength * stacked + lane);
  }
}

}  // namespace ulp
