#pragma once
#include "engine/cpu/summary.hpp"
#include "engine/judge/verdict.hpp"

// What views show of tensors. All of it is safe to call from any thread.

namespace ulp {

enum class Metric : uint8_t { Ulps, Absolute, Relative };
inline constexpr Names<Metric, 3> metricNames{"metric", {"ULP", "absolute", "relative"}};

/// How far `value` is from `base`. Zero if it is `base` as `dtype` would store it and that is not finite;
/// otherwise a value that is not finite stands for itself, and one that should not be finite is infinitely far.
double difference(double value, long double base, Metric metric, DType dtype);

struct Comparison {
  Tensor differences;
  Histogram histogram{};   ///< in ULPs, where the difference is finite
  int64_t identical = 0;   ///< to the base as it would be stored
  int64_t mismatches = 0;  ///< where the difference is not finite
  std::vector<int64_t> worst;
};

Comparison compare(const Tensor& values, const Tensor& base, Metric metric, DType dtype,
                   const std::stop_token& stop = {});

/// A matrix shrunk to at most `rows` x `columns`. Each cell keeps the value that most needs to be seen: NaN, else
/// an infinity, else the largest magnitude. Elements where `mask`, if given, is false take no part.
struct Raster {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> values;
  std::vector<uint8_t> masked;  ///< all of the cell is, and holds nothing alarming
};

Raster rasterise(const Tensor& matrix, const Tensor& mask, int64_t rows, int64_t columns);

/// A slice as at most `points` values, shrunk like a raster. `positions` says where each begins.
struct Curve {
  std::vector<double> positions;
  std::vector<double> values;
};

Curve curveOf(const Tensor& slice, int64_t points);

/// `values` over the log2 of `settings`. Finite negative values stand for none, and are left out.
Curve curveOverOctaves(const std::vector<double>& settings, const std::vector<double>& values);

/// In extended precision.
double sumOf(const Tensor& tensor);

}  // namespace ulp
