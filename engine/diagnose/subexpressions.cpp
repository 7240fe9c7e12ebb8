#include "engine/diagnose/subexpressions.hpp"

#include <cstring>
#include <ranges>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/summary.hpp"
#include "engine/diagnose/outline.hpp"
#include "engine/display/anatomy.hpp"
#include "engine/graph/build.hpp"
#include "engine/reference/precise.hpp"

namespace ulp {
namespace {

constexpr size_t mostOperations = 120;
constexpr size_t longestLabel = 20;
constexpr double cancellingUlps = 16;

std::string labelOf(const Operation& operation) {
  Syntax syntax = operation.syntax;
  const auto lengthOf = [](const Syntax& part) { return part.children.empty() ? 0 : textOf(part).size(); };
  while (textOf(syntax).size() > longestLabel) {
    const auto longest = std::ranges::max_element(syntax.children, {}, lengthOf);
    if (longest == syntax.children.end() || lengthOf(*longest) == 0) break;
    *longest = {Syntax::Kind::Name, "…"};
  }
  return (operation.name.empty() ? "" : operation.name + " = ") + textOf(syntax);
}

bool holdsNan(const Tensor& tensor) { return summarise(tensor).nans > 0; }

class Gauge {
 public:
  Gauge(const Replay& replay, Coordinates element, std::stop_token stop)
      : replay_(replay), element_(std::move(element)), stop_(std::move(stop)) {}

  Subexpression measure(const Operation& operation) {
    const Expr& node = operation.value;
    Subexpression report{labelOf(operation), textOf(operation.syntax), operation.operands};
    NodeMap<Tensor> own;
    NodeMap<Tensor> rounded;
    bool areFinite = true;
    for (const auto& [text, argument] : operation.arguments) {
      if (argument == node) continue;
      const Tensor& tensor = own[argument.get()] = replay_.values.at(argument.get());
      rounded[argument.get()] = Tensor(tensor.dtype(), tensor.shape(), truthOf(argument).values());
      areFinite = areFinite && std::ranges::all_of(rounded[argument.get()].values(),
                                                   [](double value) { return std::isfinite(value); });
    }
    const Tensor& got = replay_.values.at(node.get());
    const Tensor truth = truthOf(node);
    const Tensor fromOwn = computed(node, own);
    const Tensor fromRounded = computed(node, rounded);
    const DType dtype = isFloat(got.dtype()) ? got.dtype() : DType::F64;
    const bool adds = node->primitive == Primitive::Add || node->primitive == Primitive::Sub || addsUp(node->primitive);
    const auto madeAt = [&](int64_t at) { return ulpsMade(got.at(at), fromOwn.exactlyAt(at), dtype); };
    // An overflow anywhere spoils the result, but another element's rounding seldom matters to it.
    int64_t at = 0;
    while (at < got.size() && std::isfinite(madeAt(at))) ++at;
    if (at == got.size() || std::isinf(madeAt(placeIn(node, element_)))) at = placeIn(node, element_);
    const Coordinates place = coordinatesOf(node, at);
    for (const auto& [text, argument] : operation.arguments) {
      const Tensor& tensor = replay_.values.at(argument.get());
      report.operandValues +=
          fmt::format("{} = {}\n", excerpt(text), shortestDecimal(tensor.dtype(), tensor.at(placeIn(argument, place))));
    }
    // Operands that overflow have been blamed already.
    const double magnified =
        areFinite ? ulpsOff<long double>(fromRounded.exactlyAt(at), truth.exactlyAt(at), dtype) : 0;
    report.localUlps = std::max(madeAt(at), magnified);
    if (std::isinf(madeAt(at))) report.event = std::isinf(got.at(at)) ? "overflow" : "invalid operation";
    if (got.at(at) == 0 && fromOwn.exactlyAt(at) != 0 && !adds) report.event = "underflow";
    if (adds && magnified > cancellingUlps) report.event = "cancellation";
    const bool isSpoilt = std::isnan(got.at(at)) || (std::isinf(got.at(at)) && std::isfinite(truth.exactlyAt(at)));
    if (std::isnan(truth.exactlyAt(at)) && std::ranges::none_of(std::views::values(own), holdsNan)) {
      report.localUlps = infinity;
      report.event = "invalid operation";
    } else if (isSpoilt && madeAt(at) == 0) {
      report.localUlps.reset();
      report.event = "inherited";
    } else if (isAnchor(node->primitive)) {
      report.localUlps.reset();
      report.event = "a guard";
    }
    report.value = shortestDecimal(got.dtype(), got.at(at));
    report.truth = trueDecimal(dtype, truth.exactlyAt(at));
    report.totalUlps = ulpsMade(got.at(at), truth.exactlyAt(at), dtype);
    if (got.size() > 1) report.place = place;
    return report;
  }

 private:
  [[nodiscard]] Tensor computed(const Expr& node, const NodeMap<Tensor>& given) const {
    return evaluate({{replay_.exactly(node, given), DType::Extended}}, stop_)[0];
  }

  /// Extended precision cancels too, so a formula of single numbers gets as much as it needs.
  Tensor truthOf(const Expr& node) {
    Tensor& truth = truths_[node.get()];
    if (truth) return truth;
    truth = computed(node, {});
    const Expr part = replay_.exactly(node);
    if (std::ranges::any_of(topologicalOrder({part}), [](const Expr& other) { return sizeOf(other->shape) != 1; }))
      return truth;
    const auto tolerance = [](size_t /*index*/, long double value) { return std::abs(value) * 0x1p-62L; };
    const long double value =
        precisely(retype({part}, DType::F64)[0], std::array<int64_t, 1>{}, tolerance, stop_)[0].value;
    std::memcpy(truth.address(0), &value, sizeof value);
    return truth;
  }

  [[nodiscard]] Coordinates coordinatesOf(const Expr& node, int64_t inPart) const {
    const Box& box = replay_.cone.at(node.get()).box;
    Coordinates at = unravel(inPart, shapeOf(box));
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = box[axis].start + at[axis] * box[axis].step;
    return at;
  }

  /// The element of a node's part that is nearest to `wanted`.
  [[nodiscard]] int64_t placeIn(const Expr& node, const Coordinates& wanted) const {
    const Box& box = replay_.cone.at(node.get()).box;
    Coordinates at = clampedTo(wanted, node->shape);
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = (at[axis] - box[axis].start) / box[axis].step;
    return ravel(clampedTo(at, shapeOf(box)), shapeOf(box));
  }

  const Replay& replay_;
  Coordinates element_;
  std::stop_token stop_;
  NodeMap<Tensor> truths_;
};

}  // namespace

std::vector<Subexpression> subexpressionsOf(const RunResult& result, size_t output, int64_t element,
                                            const std::stop_token& stop) {
  const Program& program = *result.program;
  const Expr& root = program.outputs.at(output).value;
  if (!root || sizeOf(root->shape) == 0) return {};
  const Coordinates at = unravel(element, root->shape);
  const Replay replay = replayPart(program, *result.run.computed(), root, sliceThrough(at, root->shape, {}), stop);
  const std::vector<Operation> operations = outlineOf(program, replay, program.outputs[output].name);
  const auto isEmpty = [&](const auto& entry) { return entry.second.size() == 0; };
  if (operations.size() > mostOperations || std::ranges::any_of(replay.values, isEmpty)) return {};
  Gauge gauge(replay, at, stop);
  std::vector<Subexpression> reports;
  reports.reserve(operations.size());
  for (const Operation& operation : operations) reports.push_back(gauge.measure(operation));
  // An underflow is correct rounding, and is at fault only if an infinity or NaN comes of it.
  if (!reports.empty() && !reports.back().localUlps &&
      !std::ranges::contains(reports, infinity, &Subexpression::localUlps)) {
    const auto underflow = std::ranges::find(reports, "underflow", &Subexpression::event);
    if (underflow != reports.end()) underflow->localUlps = infinity;
  }
  return reports;
}

}  // namespace ulp
