#include "engine/graph/rescue.hpp"

#include "engine/graph/build.hpp"
#include "engine/graph/wide_range.hpp"

namespace ulp {
namespace {

/// A test for each slice runs in the stage that computes it.
Expr holdsSpecial(const Expr& value, const Axes& axes) {
  return equal(less(reduce(Primitive::Max, abs(value), axes), infinity), 0);
}

Wanted alarmFor(const Expr& value, const Axes& axes) {
  const Expr alarm = cast(holdsSpecial(value, axes), DType::F32);
  return {sizeOf(alarm->shape) > largestAlarm ? reduce(Primitive::Max, alarm, allAxes(alarm->rank())) : alarm,
          DType::F32};
}

Expr withFiniteInputs(const Expr& node, Exprs operands) {
  const bool isData = node->primitive == Primitive::Input && isFloat(node->dtype);
  return isData ? where(isFinite(node), node, 1) : withOperands(node, std::move(operands));
}

class RescuingExecutable : public Executable {
 public:
  RescuingExecutable(std::vector<Wanted> wanted, Exprs marks, GraphPreparer prepare)
      : wanted_(std::move(wanted)), marks_(std::move(marks)), prepare_(std::move(prepare)) {
    usual_ = prepare_(withAlarms(wanted_, marks_));
  }

  Result run(const std::stop_token& stop) override {
    Result result = usual_->run(stop);
    if (!takeAlarms(result, marks_.size())) return result;
    // Far more often than an overflow, the cause is an input's own infinity or NaN, which no range would mend.
    if (!tame_) tame_ = prepare_(withAlarms({}, rewrite(marks_, withFiniteInputs)));
    Result trial = tame_->run(stop);
    const bool overflows = takeAlarms(trial, marks_.size());
    result.addTimesOf(trial);
    if (!overflows) return result;
    result.outputs.clear();
    if (!wide_) wide_ = prepare_(withWideRanges());
    Result last = wide_->run(stop);
    last.addTimesOf(result);
    return last;
  }

 private:
  static std::vector<Wanted> withAlarms(std::vector<Wanted> wanted, const Exprs& marks) {
    for (const Expr& mark : marks) wanted.push_back(alarmFor(mark, axesOf(*mark.get())));
    return wanted;
  }

  [[nodiscard]] std::vector<Wanted> withWideRanges() const {
    const Exprs wide = inWideRange(marks_);
    const Exprs values = rewrite(valuesOf(wanted_), [&](const Expr& node, Exprs operands) {
      if (node->primitive != Primitive::Rescue) return withOperands(node, std::move(operands));
      return where(holdsSpecial(operands[0], axesOf(*node.get())),
                   wide[std::ranges::find(marks_, node) - marks_.begin()], operands[0]);
    });
    std::vector<Wanted> wanted = wanted_;
    for (size_t index = 0; index < wanted.size(); ++index) wanted[index].value = values[index];
    return wanted;
  }

  std::vector<Wanted> wanted_;
  Exprs marks_;
  GraphPreparer prepare_;
  std::unique_ptr<Executable> usual_;
  std::unique_ptr<Executable> tame_;
  std::unique_ptr<Executable> wide_;
};

}  // namespace

Expr rescued(const Expr& a, const Axes& axes) {
  if (!isFloat(a->dtype) || sizeOf(a->shape) == 0) return a;
  return makeNode(Primitive::Rescue, a->dtype, a->shape, {a}, Reduction{axes});
}

std::unique_ptr<Executable> prepareWithRescues(const std::vector<Wanted>& wanted, const GraphPreparer& prepare) {
  Exprs marks = topologicalOrder(valuesOf(wanted));
  std::erase_if(marks, [](const Expr& node) { return node->primitive != Primitive::Rescue; });
  return marks.empty() ? prepare(wanted) : std::make_unique<RescuingExecutable>(wanted, marks, prepare);
}

}  // namespace ulp
