#include "tests/support/oracle.hpp"

#include <cmath>
#include <unordered_map>

#include "engine/reference/big_float.hpp"

namespace ulp::test {
namespace {

struct Entry {
  int64_t element;
  double x;
  double dy;
};

void solveSlice(const std::vector<Entry>& kept, bool logarithmic, SoftmaxTruth& truth) {
  if (std::ranges::any_of(kept, [](const Entry& entry) { return !(entry.x < infinity); })) {
    for (const Entry& entry : kept) truth.y[entry.element].value = truth.dx[entry.element].value = notANumber;
    return;
  }
  std::unordered_map<double, BigFloat> exps;  // long slices repeat their values
  BigFloat total;
  BigFloat weighted;
  for (const Entry& entry : kept) {
    if (!exps.contains(entry.x)) exps[entry.x] = exp(BigFloat(entry.x));
    total = total + exps[entry.x];
    weighted = weighted + (logarithmic ? BigFloat(entry.dy) : exps[entry.x] * entry.dy);
  }
  if (total == 0) return;
  const BigFloat logTotal = log(total);
  const BigFloat mean = logarithmic ? weighted : weighted / total;
  for (auto& [x, value] : exps) value = value / total;
  const auto size = [](double x) { return std::isfinite(x) ? std::abs(x) : 0; };
  double meanX = 0;
  double meanDy = 0;
  for (const Entry& entry : kept) {
    const auto p = static_cast<double>(exps[entry.x]);
    meanX += p * size(entry.x);
    meanDy += (logarithmic ? 1 : p) * std::abs(entry.dy);
  }
  for (const Entry& entry : kept) {
    const BigFloat& exact = exps[entry.x];
    const auto p = static_cast<double>(exact);
    const double reach = std::abs(size(entry.x) * (1 - 2 * p) + meanX);  // the sum over j of |x_j (d_ij - p_j)|
    truth.y[entry.element] = {static_cast<long double>(logarithmic ? entry.x - logTotal : exact),
                              logarithmic ? reach : p * reach};
    truth.dx[entry.element] = {
        static_cast<long double>(logarithmic ? entry.dy - exact * mean : exact * (entry.dy - mean)),
        (logarithmic ? std::abs(entry.dy) : p * std::abs(entry.dy) * (1 + reach)) + p * meanDy * (1 + reach)};
  }
}

}  // namespace

SoftmaxTruth softmaxOracle(const Tensor& x, const Tensor& mask, const Tensor& dy, int axis, bool logarithmic,
                           int bits) {
  BigFloat::setPrecision(bits);
  SoftmaxTruth truth{std::vector<Exact>(x.size(), {logarithmic ? -infinity : 0}), std::vector<Exact>(x.size())};
  const Tensor keeps = mask ? mask.viewed(mask.layout().broadcast(x.shape())) : mask;
  const int64_t length = x.shape()[axis];
  const int64_t inner = sizeOf({x.shape().begin() + axis + 1, x.shape().end()});
  for (int64_t slice = 0; slice * length < x.size(); ++slice) {
    std::vector<Entry> kept;
    for (int64_t position = 0; position < length; ++position) {
      const int64_t element = (slice / inner * length + position) * inner + slice % inner;
      if (!mask || keeps.at(element) != 0) kept.push_back({element, x.at(element), dy.at(element)});
    }
    solveSlice(kept, logarithmic, truth);
  }
  return truth;
}

std::string checkAgainst(const Tensor& got, const std::vector<Exact>& truth, DType compute, double ulps) {
  if (got.size() != std::ssize(truth)) return "the sizes differ";
  const Format& format = formatOf(compute);
  for (int64_t element = 0; element < got.size(); ++element) {
    const Exact& exact = truth[element];
    const auto value = static_cast<double>(exact.value);
    const double spacing =
        2 * format.unitRoundoff() * std::max(std::abs(value), exact.sensitivity) + format.smallestSubnormal();
    const double allowed = ulpAt(got.dtype(), value) / 2 + ulps * spacing;
    if (sameValue(got.at(element), roundTo(got.dtype(), value))) continue;
    if (std::isfinite(value) && std::abs(got.at(element) - exact.value) <= allowed) continue;
    return fmt::format("{} of {} is {} in place of {} +- {}", describe(unravel(element, got.shape())),
                       describe(got.shape()), got.at(element), value, allowed);
  }
  return "";
}

}  // namespace ulp::test
