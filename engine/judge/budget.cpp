#include "engine/judge/budget.hpp"

#include "engine/cpu/threads.hpp"
#include "engine/reference/condition.hpp"

namespace ulp {
namespace {

constexpr double chanceOfRefusal = 1e-4;
// The bound charges four roundoffs a step and adds them up, so half of it is still more than good kernels lose.
constexpr double boundShare = 0.5;
// An own formula may lose this many times what rounding its inputs and its result would.
constexpr double conditionMultiple = 16;

constexpr double directedLean = 2;  // in spreads

bool addsInTree(const Arithmetic& arithmetic) {
  return arithmetic.order == SumOrder::Pairwise || arithmetic.order == SumOrder::Kahan;
}
DType accumulatorOf(const Arithmetic& settled) { return settled.accumulate.value_or(*settled.compute); }
double roundoffOf(DType dtype) { return formatOf(dtype).unitRoundoff(); }

Program witnessOf(const Setting& setting) {
  const Problem& problem = setting.problem;
  const Recipe& recipe = problem.op->isOpen ? problem.definition() : problem.op->witness.recipe;
  return compile(problem, recipe, settle({}, {}, setting.reference.storage()), Purpose::Reference);
}

}  // namespace

DType coarsestOf(const Arithmetic& settled) {
  return roundoffOf(accumulatorOf(settled)) > roundoffOf(*settled.compute) ? accumulatorOf(settled) : *settled.compute;
}

int64_t longestSumIn(const Expr& root) {
  int64_t longest = 1;
  for (const Expr& node : topologicalOrder({root})) {
    if (node->primitive == Primitive::Matmul) longest = std::max(longest, node->operands[0]->shape.back());
    if (addsUp(node->primitive) && node->primitive != Primitive::Matmul)
      longest = std::max(longest, sizeOf(extentsOn(domainOf(node->operands), axesOf(*node.get()))));
  }
  return longest;
}

LeastBudget leastBudgetOf(const Setting& setting, const Candidate& candidate) {
  const Arithmetic& declared = candidate.declared;
  if (setting.problem.op->isOpen) return {0, conditionMultiple * roundoffOf(coarsestOf(declared))};
  const double usual = roundoffOf(setting.reference.working());
  const bool promisesMore =
      addsInTree(declared) || roundoffOf(*declared.compute) < usual || roundoffOf(accumulatorOf(declared)) < usual;
  // Even then, the reference's own error is not the kernel's.
  return {promisesMore ? 16 * setting.reference.outputs()[candidate.output].shrink : boundShare, 0};
}

double spreadsAllowed(double tests) {
  // A normal error over the root mean square of n others has Student's distribution, whose tail past k is under
  // (1 + k² / n)^(-n / 2).
  return std::sqrt(witnessRuns * (std::pow(std::max(tests, 1.0) / chanceOfRefusal, 2.0 / witnessRuns) - 1));
}

Spread Spread::of(std::vector<Tensor> runs, bool systematic) {
  Spread spread(runs[0].size());
  const size_t size = spread.centre.size();
  for (size_t run = 0; systematic && run < runs.size(); ++run) {
    const auto* errors = reinterpret_cast<const double*>(runs[run].storage());
    for (size_t index = 0; index < size; ++index) spread.centre[index] += errors[index] * (1.0 / witnessRuns);
  }
  for (Tensor& run : runs) {
    auto* errors = reinterpret_cast<double*>(run.storage());
    for (size_t index = 0; index < size; ++index) {
      const double deviation = errors[index] -= spread.centre[index];
      spread.variance[index] += deviation * deviation * (1.0 / witnessRuns);
    }
    spread.runs.emplace_back(std::move(run), 1);
  }
  return spread;
}

void Spread::add(const Spread& other, double weight) {
  for (const auto& [run, own] : other.runs) runs.emplace_back(run, own * weight);
  for (size_t index = 0; index < centre.size(); ++index) {
    centre[index] += other.centre[index] * weight;
    variance[index] += other.variance[index] * weight * weight;
    slack[index] += other.slack[index] * weight;
    lean[index] += other.lean[index] * weight;
  }
}

Budget::Budget(const Setting& setting, const Candidate& candidate)
    : setting_(setting),
      candidate_(candidate),
      program_(witnessOf(setting)),
      spreadsAllowed_(spreadsAllowed(static_cast<double>(candidate.got.size()))) {
  if (witness()->shape != output().value->shape)
    throw Error("the witness of {} gives {} the shape {}, but the op's is {}", setting.problem.op->name, output().name,
                describe(witness()->shape), describe(output().value->shape));
}

Spread Budget::spreadOn(const Part& part, const std::stop_token& stop) const {
  const bool losesTail = setting_.problem.op->witness.loses.contains(output().name);
  Spread spread = spreadIn(candidate_.declared, losesTail ? output().value : witness(), part, stop);
  if (isNarrow(candidate_.storage) || !fitsIn(*candidate_.declared.compute, candidate_.storage))
    spread.add(storingBy(candidate_.declared.rounding, part));
  return spread;
}

Spread Budget::spreadIn(const Arithmetic& arithmetic, const Expr& root, const Part& part,
                        const std::stop_token& stop) const {
  if (setting_.problem.op->isExact) return Spread(part.size());
  if (setting_.problem.op->isOpen) {
    const Format& format = formatOf(coarsestOf(arithmetic));
    const double reach = conditionMultiple * format.unitRoundoff();
    const Numbers sensitivities = sensitivitiesOn(output(), part.box, reach, stop);
    Spread spread(part.size());
    for (size_t index = 0; index < part.size(); ++index) {
      // Among subnormals, a rounding loses as much as it does at the smallest normal value.
      const double size = part.counts[index] != 0 ? std::max(std::abs(part.truth[index]), format.smallestNormal()) : 0;
      spread.slack[index] = (reach * sensitivities[index] + reach * size) / part.unit(index);
    }
    return spread;
  }
  const DType accumulator = accumulatorOf(arithmetic);
  Roundings roundings{arithmetic.compute, accumulator,
                      addsInTree(arithmetic) ? Roundings::Order::Tree : Roundings::Order::Loop, arithmetic.flushToZero};
  roundings.tensorCore = arithmetic.tensorCore;
  Spread spread = Spread::of(witnessErrors(root, part.box, roundings, output().value->dtype, part.units, stop), false);
  // Steps that all round one way lose up to twice as much, and their errors add up.
  if (isDirected(arithmetic.rounding) && isNarrow(coarsestOf(arithmetic))) {
    spread.add(Spread(spread));
    std::ranges::transform(spread.variance, spread.lean.begin(),
                           [](double square) { return directedLean * std::sqrt(square); });
    spread.slack = spread.lean;
  }
  // Whoever names a narrow accumulator and no order may well use a plain loop.
  const bool mayDrift = arithmetic.order == SumOrder::Sequential || (isNarrow(accumulator) && !addsInTree(arithmetic));
  if (mayDrift && longestSumIn(root) > 1)
    spread.add(driftIn({.accumulate = accumulator,
                        .order = SumOrder::Sequential,
                        .rounding = isNarrow(accumulator) ? arithmetic.rounding : Rounding::Nearest},
                       part, stop));
  if (arithmetic.tensorCore) addTensorCore(spread, *arithmetic.tensorCore, part, stop);
  return spread;
}

void Budget::addTensorCore(Spread& spread, const TensorCore& core, const Part& part,
                           const std::stop_token& stop) const {
  spread.add(driftIn({.tensorCore = core}, part, stop));
  if (fitsIn(setting_.reference.storage(), core.factors)) return;
  // Two factors that are cut make every product too small.
  for (size_t index = 0; index < part.size(); ++index) {
    if (part.counts[index] != 0)
      spread.lean[index] += 2 * roundoffOf(core.factors) * std::abs(part.truth[index]) / part.unit(index);
  }
}

Spread Budget::driftIn(const Arithmetic& arithmetic, const Part& part, const std::stop_token& stop) const {
  const Numbers drift =
      numbersOf(realSumErrors(witness(), part.box, arithmetic, output().value->dtype, part.units, stop));
  // A kernel with several lanes or blocks drifts the same way, but less.
  std::vector<Tensor> runs;
  for (int run = 0; run < witnessRuns; ++run) {
    auto* errors = reinterpret_cast<double*>(runs.emplace_back(DType::F64, part.units.shape()).storage());
    std::ranges::transform(drift, errors, [=](double whole) { return whole * run / (witnessRuns - 1); });
  }
  return Spread::of(std::move(runs), true);
}

Spread Budget::storingBy(Rounding rounding, const Part& part) const {
  Spread spread(part.size());
  for (size_t index = 0; rounding != Rounding::Nearest && rounding != Rounding::Away && index < part.size(); ++index) {
    const double truth = part.truth[index];
    if (part.counts[index] == 0 || (part.least[index] == 0 && roundTo(candidate_.storage, truth) == truth)) continue;
    const double way = rounding == Rounding::Zero ? -truth : (rounding == Rounding::Up ? 1 : -1);
    (isDirected(rounding) ? spread.centre : spread.slack)[index] =
        std::copysign(part.ulp[index] / 2, isDirected(rounding) ? way : 1);
  }
  return spread;
}

Tensor Budget::ulpsOn(const Box& box, const Refinements& refinements, const std::stop_token& stop) const {
  Tensor ulps(DType::F64, shapeOf(box));
  const std::vector<Box> boxes = partsOf(box, partShapeOf(output().value));
  parallelFor(std::ssize(boxes), 1, [&](int64_t begin, int64_t end) {
    for (Box within : std::span(boxes).subspan(begin, end - begin)) {
      const Part part(setting_, candidate_, refinements, within, stop);
      const Spread sound = spreadOn(part, stop);
      for (size_t axis = 0; axis < box.size(); ++axis) within[axis].start -= box[axis].start;
      const Tensor place = ulps.sliced(within);
      for (size_t index = 0; index < part.size(); ++index)
        place.set(static_cast<int64_t>(index), at(part, sound, index) / part.ulp[index]);
    }
  });
  return ulps;
}

}  // namespace ulp
