#include "engine/cpu/tile.hpp"

namespace ulp {
namespace {

constexpr int64_t tileBytes = 8192;     // a handful of these stay in the first-level cache
constexpr int64_t keptBytes = 2 << 20;  // what a value that outlives a pass may take
constexpr int64_t shortestVectorSlice = 128;
constexpr int64_t nearBytes = 1024;  // positions that lie closer than this share pages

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

/// All but the division into jobs.
Tiling shapeTiles(const Stage& stage) {
  int64_t elementBytes = 4;
  for (const Instruction& instruction : stage.instructions) {
    if (!instruction.perSlice) elementBytes = std::max<int64_t>(elementBytes, bytesOf(carrierOf(instruction.dtype)));
  }
  const auto isLoad = [](const Instruction& own) { return own.primitive == Primitive::Input && !own.perSlice; };
  const int64_t tileSize = (std::ranges::count_if(stage.instructions, isLoad) > 1 ? 1 : 2) * tileBytes / elementBytes;
  const int64_t length = stage.length();
  const int64_t slices = powerOfTwoAbove(stage.slices());
  if (stage.kind == StageKind::Fold) return {false, std::clamp<int64_t>(slices / 4, blockLength, 256), 1, 1, length};

  int64_t jobLength = stage.kind == StageKind::Segments ? stage.segment : length;
  if (stage.kind == StageKind::Map)
    jobLength = std::min(length, (stage.slices() * length > 64 * tileSize ? 8 : 1) * tileSize);
  const int64_t span = powerOfTwoAbove(jobLength);
  const bool contiguous = isContiguousAlongSlices(stage);
  const bool reduces = stage.kind == StageKind::Slices || stage.kind == StageKind::Segments;
  const bool longRows = stage.positionExtents.back() >= (reduces ? shortestVectorSlice : blockLength);
  if (stage.slices() < blockLength / 2 || (contiguous && longRows) || (reduces && jobLength > longestSlice)) {
    const int64_t tileLength = std::clamp(span, blockLength, tileSize);
    return {true, std::min(tileSize / tileLength, slices), blockLength, tileLength, jobLength};
  }

  // Eight groups are joined in one step, so a tile has as many where it can.
  const int64_t lanes = std::min(span, blockLength);
  const int64_t tileLength = std::min(span, 8 * lanes);
  // Where positions lie far apart, wide jobs read long runs of memory. But there must be enough jobs to share.
  const bool near = contiguous || stage.sliceExtents.back() * elementBytes <= nearBytes;
  const int64_t widest = stage.kind == StageKind::Slices ? keptBytes / elementBytes / span : tileSize;
  const int64_t wanted = 2 * tileBytes / elementBytes / (near ? tileLength : lanes);
  const int64_t width = std::max(std::min({wanted, widest, slices / 2}), blockLength);
  return {false, width, lanes, tileLength, jobLength};
}

}  // namespace

void splitIntoSlices(Stage& map) {
  const Shape extents = map.positionExtents;
  const int rank = rankOf(extents);
  if (rank == 1) return;
  const int axis = extents.back() >= std::min(shortestVectorSlice, extents[rank - 2]) ? rank - 1 : rank - 2;
  const Axes others = otherAxes({axis}, rank);
  map.sliceExtents = extentsOn(extents, others);
  map.positionExtents = {extents[axis]};
  const auto split = [&](Access& access) {
    access.sliceStrides = extentsOn(access.positionStrides, others);
    access.positionStrides = {access.positionStrides[axis]};
  };
  for (Store& store : map.stores) split(store.access);
  for (int index = 0; index < std::ssize(map.instructions); ++index) {
    Instruction& own = map.instructions[index];
    if (own.access) split(*own.access);
    own.perSlice = own.primitive != Primitive::Observe && (!own.access || own.access->positionStrides[0] == 0) &&
                   std::ranges::all_of(own.operands, [&](int operand) { return map.instructions[operand].perSlice; }) &&
                   !std::ranges::contains(map.stores, index, &Store::instruction);
  }
}

Tiling chooseTiling(const Stage& stage) {
  Tiling tiling = shapeTiles(stage);
  const bool longRuns = stage.sliceExtents.back() >= (tiling.alongSlices ? tiling.width : tiling.width / 2 + 1);
  tiling.sliceRun = longRuns ? stage.sliceExtents.back() : stage.slices();
  tiling.jobs = stage.slices() / tiling.sliceRun * divideUp(tiling.sliceRun, tiling.width) *
                divideUp(stage.length(), tiling.jobLength);
  return tiling;
}

int64_t Tile::offsetOf(const Access& access, int64_t index) const {
  const int64_t slice = (tiling.alongSlices ? index / blockLength : index) % tiling.width;
  const int64_t position =
      tiling.alongSlices ? index / tiling.groupSize() * blockLength + index % blockLength : index / tiling.width;
  return access.offset + offsetAlong(firstSlice + slice, stage.sliceExtents, access.sliceStrides) +
         offsetAlong(firstPosition + position, stage.positionExtents, access.positionStrides);
}

}  // namespace ulp
