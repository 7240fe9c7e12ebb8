#include "engine/experiment/scheme.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/recipe/program.hpp"

namespace ulp {
namespace {

const ParameterInfo& parameterOf(std::string_view name) {
  static const OpHandle op("quantize", Catalog());
  return *std::ranges::find(op->parameters, name, &ParameterInfo::name);
}

bool hasRule(std::string_view format) { return format.starts_with("mx"); }

/// A vector has only its one axis to offer.
Tensor swappedWithLast(const Tensor& x, int64_t axis) {
  Axes order = allAxes(x.rank());
  if (axis >= -x.rank() && axis < x.rank()) std::swap(order[resolveAxis(axis, x.rank())], order.back());
  return x.viewed(x.layout().permuted(order));
}

}  // namespace

Scheme Scheme::parse(std::string_view text) {
  const auto choice = [](std::string_view name, std::string_view word) {
    return parameterFrom(parameterOf(name), std::string(word), {}, {}).word();
  };
  const size_t colon = text.find(':');
  Scheme scheme{choice("format", text.substr(0, colon))};
  if (colon == std::string_view::npos) return scheme;
  if (!hasRule(scheme.format)) throw Error("{} has no rule to choose, as its scale is no power of two", scheme.format);
  scheme.rule = choice("rule", text.substr(colon + 1));
  if (scheme.rule == parameterOf("rule").fallback) scheme.rule.clear();
  return scheme;
}

std::vector<Scheme> allSchemes() {
  std::vector<Scheme> all;
  for (const std::string& rule : parameterOf("rule").choices) {
    const bool isDefault = rule == parameterOf("rule").fallback;
    for (const std::string& format : parameterOf("format").choices) {
      if (isDefault || hasRule(format)) all.push_back({format, isDefault ? "" : rule});
    }
  }
  return all;
}

Problem quantizing(const Tensor& x, const Scheme& scheme, int64_t axis) {
  Problem problem{
      .op = "quantize", .inputs = {{"x", swappedWithLast(x, axis)}}, .parameters = {{"format", scheme.format}}};
  if (!scheme.rule.empty()) problem.parameters["rule"] = scheme.rule;
  return problem;
}

Tensor quantized(const Tensor& x, const Scheme& scheme, int64_t axis) {
  const Problem problem = quantizing(x, scheme, axis);
  const Program program = compile(problem, problem.definition(), settle({}, {}, x.dtype()));
  return swappedWithLast(evaluate({{program.valueOf(0), x.dtype()}})[0], axis);
}

}  // namespace ulp
