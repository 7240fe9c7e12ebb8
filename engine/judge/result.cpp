#include "engine/judge/result.hpp"

#include "engine/judge/judge.hpp"

namespace ulp {
namespace {

/// The program's arithmetic, as if every step had the coarsest dtype that any was given.
Arithmetic arithmeticBehind(const Program& program, size_t output) {
  Arithmetic arithmetic = program.arithmetic;
  for (const Expr& node : topologicalOrder({program.outputs[output].value})) {
    const bool isCoarser = formatOf(node->dtype).mantissaBits < formatOf(*arithmetic.compute).mantissaBits;
    if (isFloat(node->dtype) && infoOf(node->primitive).roundoffs > 0 && isCoarser) arithmetic.compute = node->dtype;
  }
  return arithmetic;
}

}  // namespace

LargestError RunResult::largestError() const {
  LargestError largest;
  for (const Tally& tally : tallies) largest = largest.with(tally.largest);
  return largest;
}

Candidate RunResult::candidateOf(size_t output) const {
  if (!program) return {output, outputs[output], storageOf(output), arithmetic};
  // A run's own arithmetic is what is on trial, so it cannot set the standard too.
  return {output, outputs[output], storageOf(output), settle({}, {}, *arithmetic.storage),
          arithmeticBehind(*program, output)};
}

Tensor RunResult::budgetOn(size_t output, const Box& box, const std::stop_token& stop) const {
  return ulp::budgetOn(*setting, candidateOf(output), tallies[output], box, stop);
}

double RunResult::budgetAt(size_t output, int64_t element, const std::stop_token& stop) const {
  const Shape& shape = setting->reference.outputs()[output].value->shape;
  return budgetOn(output, sliceThrough(unravel(element, shape), shape, {}), stop).at(0);
}

DType RunResult::storageOf(size_t output) const {
  const DType storage = setting->reference.outputs()[output].storage;
  return ran() && outputs[output] && !fitsIn(storage, outputs[output].dtype()) ? outputs[output].dtype() : storage;
}

std::optional<int64_t> RunResult::focus() const {
  if (!ran() || !outputs[culpritOutput]) return std::nullopt;
  const Tally& tally = tallies[culpritOutput];
  if (tally.verdict != Verdict::Rounding) return tally.culprit.element;
  return tally.worst.empty() ? std::nullopt : std::optional(tally.worst[0].element);
}

}  // namespace ulp
