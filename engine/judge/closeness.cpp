#include "engine/judge/closeness.hpp"

#include <cmath>
#include <mutex>

#include "engine/cpu/chunks.hpp"
#include "engine/judge/measure.hpp"

namespace ulp {
namespace {

/// From the table in the documentation of torch.testing.assert_close. It asks other dtypes to be equal.
std::pair<double, double> defaultTolerances(DType dtype) {
  switch (dtype) {
    case DType::F64: return {1e-7, 1e-7};
    case DType::F32: return {1.3e-6, 1e-5};
    case DType::F16: return {1e-3, 1e-5};
    case DType::BF16: return {1.6e-2, 1e-5};
    default: return {0, 0};
  }
}

/// With a margin, since PyTorch does its comparison in the tensor's own dtype.
double roundedUp(double tolerance) {
  if (tolerance == 0 || !std::isfinite(tolerance)) return tolerance;
  const double step = std::pow(10.0, std::floor(std::log10(tolerance)) - 1);
  return parseNumber(fmt::format("{:.2g}", std::ceil(tolerance * 1.01 / step) * step)).value_or(tolerance);
}

}  // namespace

Audit::Audit(DType dtype)
    : dtype_(dtype),

      closeness_{defaultTolerances(dtype).first > 0, defaultTolerances(dtype).first, defaultTolerances(dtype).second} {}

Audit Audit::of(const Tensor& got, const Tensor& truth, DType dtype) {
  Audit total(dtype);
  std::mutex mutex;
  inChunks(got.size(), [&](int64_t first, int64_t count) {
    std::array<Chunk, 2> in;
    readChunk(got, first, count, in[0].data());
    readChunk(truth, first, count, in[1].data());

    Audit part(dtype);
    for (int64_t i = 0; i < count; ++i) part.add(in[0][i], in[1][i]);
    const std::scoped_lock lock(mutex);
    total.add(part);
  });
  return total;
}

void Audit::add(double got, double truth) {
  const double expected = roundTo(dtype_, truth);
  Closeness& own = closeness_;
  const double size = std::abs(expected);
  const double allowed = own.atol + own.rtol * size;
  const double gap = got == expected ? 0 : std::abs(got - expected);
  own.zerosPass = own.zerosPass && size <= allowed && size < infinity;
  own.failing += gap == 0 || (gap <= allowed && gap < infinity) ? 0 : 1;
  own.passable = own.passable && gap < infinity;
  own.tightestAtol = std::max(own.tightestAtol, gap - own.rtol * size);  // a NaN changes neither
  own.tightestRtol = std::max(own.tightestRtol, gap / size);
}

void Audit::add(const Audit& other) {
  const Closeness& own = closeness_;
  const Closeness& part = other.closeness_;
  closeness_ = {own.applies,
                own.rtol,
                own.atol,
                own.failing + part.failing,
                own.zerosPass && part.zerosPass,
                own.passable && part.passable,
                std::max(own.tightestAtol, part.tightestAtol),
                std::max(own.tightestRtol, part.tightestRtol)};
}

Gaps Audit::freshGaps() const {
  return {.rtol = closeness_.rtol, .atol = closeness_.atol, .tightestRtol = closeness_.tightestRtol};
}

void Audit::add(const Gaps& gaps) {
  Closeness& own = closeness_;
  own.zerosPass = own.zerosPass && gaps.largestSize <= own.atol + own.rtol * gaps.largestSize;
  own.failing += gaps.failing;
  own.tightestAtol = std::max(own.tightestAtol, gaps.tightestAtol);
  own.tightestRtol = std::max(own.tightestRtol, gaps.tightestRtol);
}

Closeness Audit::closeness() const {
  Closeness result = closeness_;
  for (double* tolerance : {&result.tightestAtol, &result.tightestRtol})
    *tolerance = result.passable && result.applies ? roundedUp(*tolerance) : infinity;
  return result;
}

std::string describeCloseness(const Closeness& closeness) {
  if (!closeness.applies) {
    return fmt::format("torch.testing.assert_close takes no tolerance for fp8, and would {}.",
                       closeness.failing == 0 ? "pass" : "fail on " + counted(closeness.failing, "element"));
  }
  std::string text =
      fmt::format("torch.testing.assert_close (rtol={}, atol={}) would {}.", closeness.rtol, closeness.atol,
                  closeness.failing == 0 ? "pass" : "fail on " + counted(closeness.failing, "element"));
  if (!closeness.passable) {
    text += " No tolerance passes a NaN, or an infinity on one side only.";
  } else if (closeness.tightestRtol == 0) {
    text += " The values are equal, so any tolerance passes.";
  } else {
    text +=
        fmt::format(" It needs atol={} beside that rtol{}.", closeness.tightestAtol,
                    closeness.tightestRtol < 1 ? fmt::format(", or rtol={} with no atol", closeness.tightestRtol) : "");
  }
  return closeness.zerosPass ? text + " Beware: all zeros would pass the default too." : text;
}

}  // namespace ulp
