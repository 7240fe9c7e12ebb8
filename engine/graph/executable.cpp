#include "engine/graph/executable.hpp"

#include <span>

#include "engine/graph/piecewise.hpp"
#include "engine/graph/rescue.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

bool rings(const Tensor& alarm) {
  return std::ranges::any_of(std::span(reinterpret_cast<const float*>(alarm.storage()), alarm.size()), std::identity());
}

class HopefulExecutable : public Executable {
 public:
  HopefulExecutable(std::unique_ptr<Executable> hopeful, size_t alarms,
                    std::function<std::unique_ptr<Executable>()> prepareCareful)
      : hopeful_(std::move(hopeful)), alarms_(alarms), prepareCareful_(std::move(prepareCareful)) {}

  Result run(const std::stop_token& stop) override {
    Result first = hopeful_->run(stop);
    if (!takeAlarms(first, alarms_)) return first;
    first.outputs.clear();
    if (!careful_) careful_ = prepareCareful_();
    Result second = careful_->run(stop);
    second.addTimesOf(first);
    return second;
  }

 private:
  std::unique_ptr<Executable> hopeful_;
  size_t alarms_;
  std::function<std::unique_ptr<Executable>()> prepareCareful_;
  std::unique_ptr<Executable> careful_;
};

std::unique_ptr<Executable> prepareHopefully(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                             Tactics tactics, const Preparer& prepare) {
  const auto prepareCareful = [=] { return prepare(makePlan(wanted, arithmetic, tactics)); };
  tactics.hopeful = true;
  Plan plan = makePlan(wanted, arithmetic, tactics);
  const size_t alarms = plan.alarms;
  std::unique_ptr<Executable> hopeful = prepare(std::move(plan));
  if (alarms == 0) return hopeful;
  return std::make_unique<HopefulExecutable>(std::move(hopeful), alarms, prepareCareful);
}

}  // namespace

bool takeAlarms(Executable::Result& result, size_t count) {
  const Stopwatch checking;
  const bool anyRings = std::ranges::any_of(std::span(result.outputs).last(count), rings);
  result.outputs.resize(result.outputs.size() - count);
  result.computeMs += checking.ms();
  return anyRings;
}

std::unique_ptr<Executable> prepareGraph(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                         const Tactics& tactics, const Preparer& prepare) {
  const GraphPreparer preparePiece = [=](const std::vector<Wanted>& piece) {
    return prepareHopefully(piece, arithmetic, tactics, prepare);
  };
  // Draws follow positions, which each piece would count afresh.
  const int64_t largestStep = arithmetic.rounding == Rounding::Stochastic ? INT64_MAX : tactics.largestStep;
  return prepareWithRescues(
      wanted, [=](const std::vector<Wanted>& plain) { return prepareInPieces(plain, largestStep, preparePiece); });
}

}  // namespace ulp
