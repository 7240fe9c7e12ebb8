#include "engine/judge/reenactment.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr size_t tellingLength = 8;  // a shorter slice may be right by chance
constexpr double kernelNoise = 128;  // in roundoffs of f32: a plain loop's, over many thousand terms

}  // namespace

Reenactment::Reenactment(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part,
                         std::stop_token stop)
    : part_(part),
      stored_(budget.candidate().storage),
      stop_(std::move(stop)),
      switches_(DType::F32, {std::ssize(shortcuts)}),
      nudge_(DType::F32, {}) {
  const DType wide = DType::F64;
  findPlainSlices();
  const Expr factor = input(nudge_, wide) * (kernelNoise * formatOf(DType::F32).unitRoundoff()) + 1;
  NodeMap<Expr> isKept;
  for (size_t number = 0; number < shortcuts.size(); ++number) {
    if (!shortcuts[number].kept.empty()) all_.push_back(number);
    for (const Node* node : shortcuts[number].kept)
      isKept[node] = input(switches_.sliced({{static_cast<int64_t>(number), 1}}).reshaped({}), wide);
  }
  const DType storage = budget.setting().reference.storage();
  const Expr rounded = rewrite({budget.witness()}, [&](const Expr& node, Exprs operands) {
    Expr value = widened(node, std::move(operands), wide);
    const auto found = isKept.find(node.get());
    if (found == isKept.end()) return value;
    // A step that overflows is no shortcut, though a finite result may come of it.
    const Expr kept = cast(cast(value * factor, storage), wide);
    return where(found->second, where(isFinite(kept), kept, value), value);
  })[0];
  executable_ = prepareOnCpu({{errorOf(rounded, budget.witness(), part.box, part.units, stop_), DType::F64}});
}

void Reenactment::findPlainSlices() {
  isPlain_.assign(part_.slices, part_.size() >= tellingLength * part_.slices);
  for (size_t index = 0; index < part_.size(); ++index) {
    if (std::abs(part_.error[index]) > part_.ulp[index] / 2 + part_.least[index]) isPlain_[part_.slice[index]] = false;
  }
}

Numbers Reenactment::errorsWith(const Steps& steps, Tip tip) {
  for (const size_t step : all_)
    switches_.set(static_cast<int64_t>(step), std::ranges::binary_search(steps, step) ? 1 : 0);
  nudge_.set(0, static_cast<double>(tip));
  Numbers errors = numbersOf(executable_->run(stop_).outputs[0]);
  for (size_t index = 0; index < errors.size(); ++index) {
    if (isPlain_[part_.slice[index]]) errors[index] = 0;
  }
  return errors;
}

double Reenactment::halfUlpAt(size_t index, double error) const {
  const double unit = part_.unit(index);
  return std::fmax(ulpAt(stored_, part_.truth[index] + error * unit) / unit, part_.ulp[index]) / 2;
}

double Reenactment::misfit(const Steps& steps, Tip tip) {
  const auto [entry, isNew] = misfits_.try_emplace({steps, tip});
  if (!isNew) return entry->second;
  const Numbers errors = errorsWith(steps, tip);
  for (size_t index = 0; index < part_.size(); ++index) {
    const double stored = halfUlpAt(index, errors[index]) + part_.least[index];
    const double excess = std::abs(part_.error[index] - errors[index]) / stored - 1;
    // The root keeps a few large errors from outvoting the rest.
    if (part_.counts[index] != 0 && excess > 0) entry->second += std::sqrt(excess);
  }
  return entry->second;
}

Reenactment::Steps Reenactment::descend(Steps steps, Tip tip) {
  for (Steps before = {all_.size(), all_.size()}; steps != before;) {
    before = steps;
    for (const size_t step : all_) {
      Steps other;
      std::ranges::set_symmetric_difference(before, std::array{step}, std::back_inserter(other));
      if (std::pair(misfit(other, tip), other.size()) < std::pair(misfit(steps, tip), steps.size())) steps = other;
    }
  }
  return steps;
}

Reenactment::Steps Reenactment::nearest(Tip tip) {
  // A step rounds differently once an earlier one does, so steps may help only together.
  Steps fromNone = descend({}, tip);
  if (misfit(fromNone, tip) == 0) return fromNone;
  const Steps fromAll = descend(all_, tip);
  return misfit(fromAll, tip) < misfit(fromNone, tip) ? fromAll : fromNone;
}

const Spread& Reenactment::spreadOf(const Steps& steps) {
  const auto [entry, isNew] = spreads_.try_emplace(steps, part_.size());
  Spread& spread = entry->second;
  if (!isNew) return spread;
  spread.centre = errorsWith(steps, Tip::None);
  for (size_t index = 0; index < part_.size(); ++index)
    spread.slack[index] = halfUlpAt(index, spread.centre[index]) - part_.ulp[index] / 2;
  for (const Tip tip : {Tip::Inward, Tip::Outward}) {
    const Numbers tipped = errorsWith(steps, tip);
    for (size_t index = 0; index < part_.size(); ++index)
      spread.slack[index] += std::abs(tipped[index] - spread.centre[index]);
  }
  return spread;
}

}  // namespace ulp
