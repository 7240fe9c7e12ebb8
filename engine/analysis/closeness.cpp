#include "engine/analysis/closeness.hpp"

#include <cmath>
#include <mutex>

#include "engine/analysis/chunks.hpp"
#include "engine/analysis/statistics.hpp"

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

Closeness assertClose(const Tensor& got, const Tensor& truth, DType dtype) {
  Closeness total{defaultTolerances(dtype).first, defaultTolerances(dtype).second};
  std::mutex mutex;
  inChunks(got.size(), [&, fresh = total](int64_t first, int64_t count) {
    Chunk values;
    Chunk truths;
    readChunk(got, first, count, values.data());
    readChunk(truth, first, count, truths.data());
    Closeness part = fresh;
    for (int64_t i = 0; i < count; ++i) {
      const double expected = roundTo(dtype, truths[i]);
      const double size = std::abs(expected);
      part.zerosPass = part.zerosPass && size <= part.atol + part.rtol * size && size < infinity;
      if (values[i] == expected) continue;
      const double error = std::abs(values[i] - expected);
      part.failing += error <= part.atol + part.rtol * size && error < infinity ? 0 : 1;
      part.passable = part.passable && error < infinity;
      part.tightestAtol = std::max(part.tightestAtol, error - part.rtol * size);
      part.tightestRtol = std::max(part.tightestRtol, error / size);
    }
    const std::scoped_lock lock(mutex);
    total = {total.rtol,
             total.atol,
             total.failing + part.failing,
             total.zerosPass && part.zerosPass,
             total.passable && part.passable,
             std::max(total.tightestAtol, part.tightestAtol),
             std::max(total.tightestRtol, part.tightestRtol)};
  });
  total.tightestAtol = total.passable ? roundedUp(total.tightestAtol) : infinity;
  total.tightestRtol = total.passable ? roundedUp(total.tightestRtol) : infinity;
  return total;
}

std::string describeCloseness(const Closeness& closeness) {
  std::string text =
      fmt::format("torch.testing.assert_close (rtol={}, atol={}) would {}.", closeness.rtol, closeness.atol,
                  closeness.failing == 0 ? "pass" : "fail on " + counted(closeness.failing, "element"));
  if (!closeness.passable) {
    text += " No tolerance passes a NaN, or an infinity on one side only.";
  } else if (closeness.tightestRtol == 0) {
    text += " The values are equal, so any tolerance passes.";
  } else {
    text += fmt::format(" The tightest that passes is rtol={}, atol={}{}.", closeness.rtol, closeness.tightestAtol,
                        closeness.tightestRtol < 1 ? fmt::format(", or rtol={}, atol=0", closeness.tightestRtol) : "");
  }
  return closeness.zerosPass ? text + " Beware: all zeros would pass the default too." : text;
}

FoldedErrors foldErrors(const Tensor& got, const Truth& truth, DType dtype) {
  using Residues = std::array<FoldedErrors::Residue, foldModuli.back()>;
  const auto add = [](FoldedErrors::Residue& sum, const FoldedErrors::Residue& part) {
    sum = {sum.elements + part.elements, sum.overBudget + part.overBudget, sum.sumUlps + part.sumUlps};
  };
  const int64_t width = aligned(got.shape(), 1).back();
  Residues total;
  Range offending{width, -1};  // the lowest and the highest such column
  std::mutex mutex;
  inChunks(got.size(), [&](int64_t first, int64_t count) {
    std::array<Chunk, 3> in;
    readChunk(got, first, count, in[0].data());
    readChunk(truth.value, first, count, in[1].data());
    readChunk(truth.budget, first, count, in[2].data());
    Residues part;
    Range found{width, -1};
    for (int64_t i = 0, column = first % width; i < count; ++i, column = column + 1 == width ? 0 : column + 1) {
      const double ulp = ulpAt(dtype, in[1][i]);
      const double error = std::abs(in[0][i] - in[1][i]);
      const bool over = !(error <= ulp / 2 + in[2][i]) && !sameValue(in[0][i], roundTo(dtype, in[1][i]));
      add(part[column % foldModuli.back()], {1, over ? 1 : 0, error / ulp < infinity ? error / ulp : 0});
      if (over) found = {std::min(found.start, column), std::max(found.count, column)};
    }
    const std::scoped_lock lock(mutex);
    for (size_t lane = 0; lane < total.size(); ++lane) add(total[lane], part[lane]);
    offending = {std::min(offending.start, found.start), std::max(offending.count, found.count)};
  });

  FoldedErrors folded;
  for (const int64_t modulus : foldModuli) {
    auto& residues = folded.byModulus[modulus];
    residues.resize(std::min(modulus, width));
    for (int64_t lane = 0; lane < std::min(std::ssize(total), width); ++lane)
      add(residues[lane % modulus], total[lane]);
  }
  folded.finding = patternIn(folded, offending.start, offending.count, width);
  return folded;
}

}  // namespace ulp
