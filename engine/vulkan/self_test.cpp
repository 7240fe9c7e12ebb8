#include "engine/vulkan/self_test.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/vulkan/flaws.hpp"
#include "engine/vulkan/runner.hpp"

namespace ulp {
namespace {

struct Trial {
  std::string_view name;
  Expr value;
  double ulps = 0;  ///< by which sound backends may differ
};

/// Small whole numbers, whose sums and products are exact in any order.
Expr wholeNumbers(DType dtype, const Shape& shape) {
  const Tensor values(dtype, shape);
  for (int64_t element = 0; element < values.size(); ++element)
    values.set(element, static_cast<double>(element * 37 % 101 + element % 59));
  return input(values, dtype);
}

std::vector<Trial> trialsOfSlices(DType dtype) {
  const OperandPairs pairs = awkwardPairs(dtype);
  const Shape row{1, std::ssize(pairs.a)};
  const Expr a = input({dtype, row, pairs.a}, dtype);
  const Expr b = input({dtype, row, pairs.b}, dtype);
  // Each backend's exp is within 1.5 ULP of the truth, and the CPU's multiply-adds are fused.
  return {{"a + b - a", a + b - a}, {"a * b + b", a * b + b},   {"a / b", a / b},
          {"sqrt", sqrt(b)},        {"maximum", maximum(a, b)}, {"exp", exp(a), 3}};
}

/// A row for each trial, so that they share one shader and one store: compiling is most of the test's time.
Expr stacked(const std::vector<Trial>& trials, const Shape& shape) {
  const Expr row = position(shape, 0);
  Expr all = trials[0].value;
  for (size_t index = 1; index < trials.size(); ++index)
    all = where(equal(row, static_cast<double>(index)), trials[index].value, all);
  return all;
}

std::string faultAmong(const std::vector<Trial>& trials, const Expr& value, const Target& target) {
  const DType dtype = value->dtype;
  const Tensor wanted = evaluate({{value, dtype}})[0];
  const Tensor got = prepareOnTarget(makePlan({{value, dtype}}, {}), target, {})->run({}).outputs[0];
  for (int64_t element = 0; element < wanted.size(); ++element) {
    const Trial& trial = trials[element * std::ssize(trials) / wanted.size()];
    const double ours = got.at(element);
    const double theirs = wanted.at(element);
    if (sameValue(ours, theirs) ||
        (std::isfinite(theirs) && std::abs(ours - theirs) <= trial.ulps * ulpAt(dtype, theirs)))
      continue;
    return fmt::format("{} in {} gave {} where the CPU gives {}", trial.name, nameOf(dtype),
                       shortestDecimal(dtype, ours), shortestDecimal(dtype, theirs));
  }
  return "";
}

}  // namespace

std::string faultIn(const SelfTest& test, const Target& target) {
  if (test.ofMatmul) {
    const Expr product = matmul(wholeNumbers(test.dtype, {35, 40}), wholeNumbers(test.dtype, {40, 37}));
    return faultAmong({{"matmul", product}}, product, target);
  }
  std::vector<Trial> trials = trialsOfSlices(test.dtype);
  const Shape shape{std::ssize(trials) + 1, trials[0].value->shape[1]};
  trials.push_back({"sum", sum(wholeNumbers(test.dtype, shape), {1})});
  return faultAmong(trials, stacked(trials, shape), target);
}

}  // namespace ulp
