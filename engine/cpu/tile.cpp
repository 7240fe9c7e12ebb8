#include "engine/cpu/tile.hpp"

namespace ulp {
namespace {

constexpr int64_t tileBytes = 8192;     // a handful of these stay in the first-level cache
constexpr int64_t keptBytes = 2 << 20;  // what a value that outlives a pass may take
constexpr int64_t shortestVectorSlice = 128;

int64_t powerOfTwoAbove(int64_t count) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count))); }

/// Whether more of the stage's tensors are contiguous along its slices than across them.
bool isContiguousAlongSlices(const Stage& stage) {
  int balance = 0;
  const auto weigh = [&](const Access& access) {
    if (access.positionStrides.back() == 0 || access.sliceStrides.back() == 0) return;
    balance += std::abs(access.positionStrides.back()) <= std::abs(access.sliceStrides.back()) ? 1 : -1;
  };
  for (const Instruction& instruction : stage.instructions) {
    if (instruction.primitive == Primitive::Input) weigh(*instruction.access);
  }
  if (balance == 0) {
    for (const Store& store : stage.stores) weigh(store.access);
  }
  return balance > 0;
}

}  // namespace

Tiling chooseTiling(const Stage& stage) {
  int64_t elementBytes = 4;
  for (const Instruction& instruction : stage.instructions) {
    if (!instruction.perSlice) elementBytes = std::max<int64_t>(elementBytes, bytesOf(carrierOf(instruction.dtype)));
  }
  const int64_t tileSize = tileBytes / elementBytes;
  const int64_t length = stage.length();
  const int64_t slices = powerOfTwoAbove(stage.slices());
  if (stage.kind == StageKind::Map)
    return {true, 1, blockLength, tileSize, (length > 64 * tileSize ? 8 : 1) * tileSize};
  if (stage.kind == StageKind::Fold) return {false, std::clamp<int64_t>(slices / 4, blockLength, 256), 1, 1, length};

  const int64_t jobLength = stage.kind == StageKind::Segments ? stage.segment : length;
  const int64_t span = powerOfTwoAbove(jobLength);
  const bool few = stage.slices() < blockLength / 2;
  if (few || (stage.positionExtents.back() >= shortestVectorSlice && isContiguousAlongSlices(stage))) {
    const int64_t tileLength = std::clamp(span, blockLength, tileSize);
    const int64_t width = std::min(tileSize / tileLength, slices);
    return {true, width, blockLength, tileLength, jobLength};
  }
  // Wide jobs read long runs of memory, but there must be enough of them to share among threads.
  const int64_t lanes = std::min(span, blockLength);
  const int64_t widest = stage.kind == StageKind::Slices ? keptBytes / elementBytes / span : tileSize;
  const int64_t width = std::max(
      std::min({(span > blockLength && isContiguousAlongSlices(stage) ? 1 : 2) * tileSize / lanes, widest, slices / 2}),
      blockLength);
  // Eight groups at once are joined in one step, which is worth leaving the first-level cache for.
  return {false, width, lanes, std::min(std::max(tileSize / width, 8 * lanes), span), jobLength};
}

int64_t Tile::offsetOf(const Access& access, int64_t index) const {
  const int64_t slice = (tiling.alongSlices ? index / blockLength : index) % tiling.width;
  const int64_t position =
      tiling.alongSlices ? index / tiling.groupSize() * blockLength + index % blockLength : index / tiling.width;
  return access.offset + offsetAlong(firstSlice + slice, stage.sliceExtents, access.sliceStrides) +
         offsetAlong(firstPosition + position, stage.positionExtents, access.positionStrides);
}

}  // namespace ulp
