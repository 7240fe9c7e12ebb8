#include "engine/display/statistics.hpp"

#include <bit>
#include <cmath>
#include <mutex>

#include "engine/cpu/chunks.hpp"

namespace ulp {

double difference(double value, long double base, Metric metric, DType dtype) {
  const auto nearest = static_cast<double>(base);
  const double ulps = nearest == base ? ulpsOff(value, nearest, dtype) : ulpsOff<long double>(value, base, dtype);
  if (ulps == 0 || std::isinf(ulps)) return std::isfinite(value) || ulps == 0 ? ulps : value;
  if (metric == Metric::Ulps) return ulps;
  return static_cast<double>(std::abs(value - base) / (metric == Metric::Absolute ? 1 : std::abs(base)));
}

Comparison compare(const Tensor& values, const Tensor& base, Metric metric, DType dtype, const std::stop_token& stop) {
  Comparison result{Tensor(DType::F64, values.shape())};
  auto* differences = reinterpret_cast<double*>(result.differences.storage());
  const auto isWorse = [&](int64_t a, int64_t b) {
    return std::pair(urgencyOf(differences[a]), b) > std::pair(urgencyOf(differences[b]), a);
  };
  std::mutex mutex;
  inChunks(values.size(), [&](int64_t first, int64_t count) {
    throwIfStopped(stop);
    Chunk ours;
    Chunk theirs;
    readChunk(values, first, count, ours.data());
    readChunk(base, first, count, theirs.data());
    Comparison part;
    for (int64_t i = 0; i < count; ++i) {
      const double ulps = difference(ours[i], theirs[i], Metric::Ulps, dtype);
      differences[first + i] = metric == Metric::Ulps ? ulps : difference(ours[i], theirs[i], metric, dtype);
      ++(std::isfinite(ulps) ? part.histogram[binOf(ulps)] : part.mismatches);
      part.identical += sameValue(ours[i], roundTo(dtype, theirs[i])) ? 1 : 0;
    }
    const std::scoped_lock lock(mutex);
    addTo(result.histogram, part.histogram);
    result.identical += part.identical;
    result.mismatches += part.mismatches;
    for (int64_t element = first; element < first + count; ++element) {
      if (differences[element] == 0 || (result.worst.size() == worstKept && !isWorse(element, result.worst.back())))
        continue;
      result.worst.insert(std::ranges::upper_bound(result.worst, element, isWorse), element);
      if (result.worst.size() > worstKept) result.worst.pop_back();
    }
  });
  return result;
}

Raster rasterise(const Tensor& matrix, const Tensor& mask, int64_t rows, int64_t columns) {
  const int64_t height = matrix.shape()[0];
  const int64_t width = matrix.shape()[1];
  Raster raster{std::min(rows, height), std::min(columns, width)};
  raster.values.resize(raster.rows * raster.columns);
  raster.masked.resize(raster.values.size());
  if (raster.values.empty()) return raster;
  std::vector<int64_t> ends(raster.columns);
  for (int64_t column = 0; column < raster.columns; ++column)
    ends[column] = divideUp((column + 1) * width, raster.columns);
  // Down the lines of one row first, which vectorises, and then across.
  const auto shrinkRow = [&](int64_t row) {
    std::vector<uint64_t> cells(raster.columns);
    for (int64_t first = 0, column = 0; first < width; first += chunkLength) {
      const int64_t count = std::min(chunkLength, width - first);
      const int64_t padding = -count & (blockLength - 1);
      std::array<uint64_t, chunkLength> most;
      Chunk values;
      Chunk kept;
      std::fill_n(most.begin(), count + padding, 0);
      for (Chunk* chunk : {&values, &kept}) std::fill_n(chunk->begin() + count, padding, 0);
      for (int64_t line = divideUp(row * height, raster.rows); line < divideUp((row + 1) * height, raster.rows);
           ++line) {
        readChunk(matrix, line * width + first, count, values.data());
        if (mask) readChunk(mask, line * width + first, count, kept.data());
        chunkKernels().keepMostUrgent(most.data(), values.data(), mask ? kept.data() : nullptr, count);
      }
      for (int64_t at = first; at < first + count; ++column) {
        uint64_t cell = cells[column];
        for (const int64_t end = std::min(ends[column], first + count); at < end; ++at)
          cell = std::max(cell, most[at - first]);
        cells[column] = cell;
        if (at < ends[column]) break;  // the next chunk has the rest
      }
    }
    for (int64_t column = 0; column < raster.columns; ++column) {
      raster.values[row * raster.columns + column] = valueOfUrgency(cells[column]);
      raster.masked[row * raster.columns + column] = cells[column] == 0 ? 1 : 0;
    }
  };
  parallelFor(raster.rows, divideUp(65536 * raster.rows + 1, height * width + 1), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) shrinkRow(row);
  });
  return raster;
}

Curve curveOf(const Tensor& slice, int64_t points) {
  Curve curve{{}, rasterise(slice.reshaped({1, slice.size()}), {}, 1, points).values};
  const auto count = std::ssize(curve.values);
  for (int64_t point = 0; point < count; ++point)
    curve.positions.push_back(static_cast<double>(divideUp(point * slice.size(), count)));
  return curve;
}

double sumOf(const Tensor& tensor) {
  long double total = 0;
  Chunk values;
  for (int64_t first = 0; first < tensor.size(); first += chunkLength) {
    const int64_t count = std::min(chunkLength, tensor.size() - first);
    readChunk(tensor, first, count, values.data());
    for (const double value : std::span(values).first(count)) total += value;
  }
  return static_cast<double>(total);
}

Curve curveOverOctaves(const std::vector<double>& settings, const std::vector<double>& values) {
  Curve curve;
  for (size_t point = 0; point < settings.size(); ++point) {
    if (values[point] < 0 && std::isfinite(values[point])) continue;
    curve.positions.push_back(std::log2(settings[point]));
    curve.values.push_back(values[point]);
  }
  return curve;
}

}  // namespace ulp
