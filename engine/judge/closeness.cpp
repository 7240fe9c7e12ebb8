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

std::string listOfRanges(const std::vector<int64_t>& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{} to {}", numbers[first], numbers[last]));
  }
  return ranges.size() > 4 ? "" : joined(ranges);
}

std::string patternIn(const FoldedErrors& folded, int64_t lowest, int64_t highest, int64_t width) {
  if (lowest > highest) return "";
  if (4 * (highest - lowest + 1) <= width) {
    return lowest == highest ? fmt::format("Only column {} of {} goes over the budget.", lowest, width)
                             : fmt::format("Only columns {} to {} of {} go over the budget.", lowest, highest, width);
  }
  std::string finding;
  double narrowest = 0.5;
  for (const auto& [modulus, residues] : folded.byModulus) {
    std::vector<int64_t> lanes;
    int64_t count = 0;
    for (int64_t lane = 0; lane < std::ssize(residues); ++lane) {
      if (residues[lane].overBudget > 0) lanes.push_back(lane);
      count += residues[lane].overBudget;
    }
    const double share = static_cast<double>(lanes.size()) / static_cast<double>(modulus);
    if (share > narrowest || width < 2 * modulus || count < 4 * std::ssize(lanes) || listOfRanges(lanes).empty())
      continue;
    finding = fmt::format("Only columns {} modulo {} go over the budget.", listOfRanges(lanes), modulus);
    narrowest = share * 0.9;
  }
  return finding;
}

}  // namespace

Audit::Audit(DType dtype, const Shape& shape)
    : dtype_(dtype),
      width_(aligned(shape, 1).back()),
      closeness_{defaultTolerances(dtype).first > 0, defaultTolerances(dtype).first, defaultTolerances(dtype).second} {}

Audit Audit::of(const Tensor& got, const Tensor& truth, DType dtype) {
  Audit total(dtype, got.shape());
  std::mutex mutex;
  inChunks(got.size(), [&](int64_t first, int64_t count) {
    std::array<Chunk, 2> in;
    readChunk(got, first, count, in[0].data());
    readChunk(truth, first, count, in[1].data());

    Audit part(dtype, got.shape());
    for (int64_t i = 0, column = first % part.width_; i < count;
         ++i, column = column + 1 == part.width_ ? 0 : column + 1)
      part.add(in[0][i], in[1][i], column);
    const std::scoped_lock lock(mutex);
    total.add(part);
  });
  return total;
}

void Audit::add(double got, double truth, int64_t column) {
  const double expected = roundTo(dtype_, truth);
  const double ulps = ulpsOff(got, truth, dtype_);
  residues_[column % foldModuli.back()].add({1, 0, ulps < infinity ? ulps : 0});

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
  for (size_t lane = 0; lane < residues_.size(); ++lane) residues_[lane].add(other.residues_[lane]);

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

Closeness Audit::closeness() const {
  Closeness result = closeness_;
  for (double* tolerance : {&result.tightestAtol, &result.tightestRtol})
    *tolerance = result.passable && result.applies ? roundedUp(*tolerance) : infinity;
  return result;
}

FoldedErrors Audit::folded(const Tensor& grades) const {
  auto all = residues_;
  int64_t lowest = width_;
  int64_t highest = -1;
  for (int64_t first = 0; grades && first < grades.size(); first += width_) {
    for (int64_t column = 0; column < width_; ++column) {
      if (grades.storage()[first + column] == std::byte{0}) continue;
      ++all[column % foldModuli.back()].overBudget;
      lowest = std::min(lowest, column);
      highest = std::max(highest, column);
    }
  }
  FoldedErrors folded;
  for (const int64_t modulus : foldModuli) {
    auto& residues = folded.byModulus[modulus];
    residues.resize(std::min(modulus, width_));
    for (int64_t lane = 0; lane < std::min(std::ssize(residues_), width_); ++lane)
      residues[lane % modulus].add(all[lane]);
  }
  folded.finding = patternIn(folded, lowest, highest, width_);
  return folded;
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
