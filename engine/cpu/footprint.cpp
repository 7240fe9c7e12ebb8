#include "engine/cpu/footprint.hpp"

#include "engine/cpu/worker.hpp"
#include "engine/graph/piecewise.hpp"
#include "engine/tensor/memory.hpp"

namespace ulp {

Tactics tacticsOnCpu() {
  constexpr int64_t longestCachedRow = 1 << 18;
  constexpr int64_t largestStep = 1 << 21;
  return {longestCachedRow, blockLength, largestStep};
}

size_t peakBytesOf(const Plan& plan) {
  std::vector<size_t> byStage(plan.stages.size() + 1);
  for (const Buffer& buffer : plan.buffers) {
    for (int stage = buffer.firstStage; !buffer.given && stage >= 0 && stage <= buffer.lastStage; ++stage)
      byStage.at(stage) += buffer.size * bytesOf(buffer.dtype);
  }
  return std::ranges::max(byStage);
}

void checkMemoryFor(const std::vector<Wanted>& wanted) {
  // Small work is refused soon enough by running it, and planning twice would slow it.
  constexpr int64_t manyElements = 1 << 22;
  if (std::ranges::all_of(topologicalOrder(valuesOf(wanted)),
                          [](const Expr& node) { return sizeOf(node->shape) < manyElements; }))
    return;
  Tactics tactics = tacticsOnCpu();
  if (needsPieces(wanted, tactics.largestStep)) {
    size_t bytes = 0;  // the pieces are small beside what they are gathered in
    for (const auto& [value, storage, mayBeView] : wanted)
      bytes += sizeOf(value->shape) * bytesOf(value->dtype) * (value->primitive == Primitive::Observe ? 2 : 1);
    return checkMemory(bytes);
  }
  tactics.hopeful = true;
  checkMemory(peakBytesOf(makePlan(wanted, {}, tactics)));
}

}  // namespace ulp
