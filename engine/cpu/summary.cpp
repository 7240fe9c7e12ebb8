#include "engine/cpu/summary.hpp"

#include <mutex>
#include <span>

#include "engine/cpu/chunks.hpp"

namespace ulp {

void Summary::add(const Summary& other) {
  *this = {std::min(lowest, other.lowest), std::max(highest, other.highest), nans + other.nans,
           positiveInfinities + other.positiveInfinities, negativeInfinities + other.negativeInfinities};
}

Summary summarise(const Tensor& tensor) {
  Summary total;
  std::mutex mutex;
  inChunks(tensor.size(), [&](int64_t first, int64_t count) {
    Chunk values;
    readChunk(tensor, first, count, values.data());
    Summary part;
    std::fill_n(values.begin() + count, -count & (blockLength - 1), values[0]);
    if (!chunkKernels().widenRange(values.data(), count, part.lowest, part.highest)) {
      for (const double value : std::span(values).first(count)) {
        if (!std::isfinite(value))
          ++(std::isnan(value) ? part.nans : (value > 0 ? part.positiveInfinities : part.negativeInfinities));
      }
    }
    const std::scoped_lock lock(mutex);
    total.add(part);
  });
  return total;
}

std::vector<std::string> specialCounts(const Summary& summary) {
  std::vector<std::string> counts;
  for (const auto& [count, kind] :
       {std::pair(summary.nans, "NaN"), {summary.positiveInfinities, "+inf"}, {summary.negativeInfinities, "-inf"}}) {
    if (count > 0) counts.push_back(fmt::format("{} {}", withThousands(count), kind));
  }
  return counts;
}

}  // namespace ulp
