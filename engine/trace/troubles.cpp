#include "engine/trace/troubles.hpp"

namespace ulp {
namespace {

using Trouble = Trace::Trouble;

constexpr double leastAmplification = 16;  // sound layers grow the drift by a few times
constexpr double pastChance = 1000;        // a mean or a loss comes out so near 0 once in a thousand times
constexpr double healing = 4;
constexpr double leastCancellation = 8;

double roundoffOf(DType dtype) { return ulpAt(dtype, 1) / 2; }
double digitsAt(double error) { return std::max(0.0, -std::log10(error)); }
bool hasInfinity(const Summary& values) { return values.positiveInfinities + values.negativeInfinities > 0; }

bool makesNan(const Trace::Node& node, const Surroundings& around) {
  return node.range.nans > 0 && around.inputs.nans == 0;
}

std::string describeSpecials(const Trace::Node& node, const Surroundings& around) {
  std::string text =
      fmt::format("It makes {} from {}.", joined(specialCounts(node.range), " and "),
                  hasInfinity(around.inputs) ? "inputs that hold infinities but no NaN" : "finite inputs");
  if (around.shadow.largest() > formatOf(around.dtype).largest) {
    return text + fmt::format(" In f64 its values reach {:.3g}, so they overflow {}, which ends at {:.5g}.",
                              around.shadow.largest(), nameOf(around.dtype), formatOf(around.dtype).largest);
  }
  if (node.drift && specialCounts(around.shadow).empty()) return text + " In f64 the model has finite values here.";
  if (!(around.inputs.lowest <= around.inputs.highest)) return text;
  return text + fmt::format(" Its inputs go from {:.4g} to {:.4g}.", around.inputs.lowest, around.inputs.highest);
}

std::string describeLoss(const Trace::Node& node, const Surroundings& around, double before) {
  const std::string text =
      fmt::format("It amplifies the drift from {:.2g} to {:.2g}, which leaves {:.1f} of the {:.1f} digits of {}.",
                  before, *node.drift, digitsAt(*node.drift), digitsAt(roundoffOf(around.dtype)), nameOf(around.dtype));
  if (around.shadow.largest() < formatOf(around.dtype).smallestNormal())
    return text + fmt::format(" Its true values reach only {:.3g}, so they underflow.", around.shadow.largest());
  if (around.inputs.largest() < leastCancellation * around.shadow.largest()) return std::string(text);
  return text +
         fmt::format(" Its inputs reach {:.3g} and its true values only {:.3g}, so earlier roundings come to the fore.",
                     around.inputs.largest(), around.shadow.largest());
}

}  // namespace

bool Troubles::add(const Surroundings& around) {
  const size_t index = trace_.nodes.size() - 1;
  Trace::Node& node = trace_.nodes.back();
  Wake& wake = wakes_.emplace_back();
  std::set<size_t> met;
  for (const size_t maker : around.makers) {
    node.inherited = std::max(node.inherited, trace_.nodes[maker].drift.value_or(0));
    wake.upstream = std::max(wake.upstream, wakes_[maker].upstream);
    met.insert_range(wakes_[maker].suspects);
    wakes_[maker].isEnd = false;
  }
  // A large offset or mask hides drift for a while, so the inputs' own figure is not enough.
  const double before = std::max({node.inherited, wake.upstream, roundoffOf(around.dtype)});
  const double halfTheDigits = std::sqrt(roundoffOf(around.dtype));
  const bool amplifies = node.drift > std::max(halfTheDigits, leastAmplification * before);
  // A mean near 0 has a large drift, which says nothing of the values that it is later combined with.
  const bool reduces = around.size < around.leastInputSize;
  if (!reduces) wake.upstream = std::max(wake.upstream, node.drift.value_or(0));
  for (const size_t suspect : met) follow(suspect, around, amplifies);

  const bool makesInfinity = hasInfinity(node.range) && around.inputs.nans == 0 && !hasInfinity(around.inputs);
  const bool makesWorse = makesNan(node, around) || (makesInfinity && node.range.positiveInfinities > 0);
  if (node.range.nans + node.range.positiveInfinities > 0 && around.takesOutsideSpecials) {
    convict({index, Trouble::BringsSpecials,
             "It takes in NaN or +inf that no traced op made: from a weight, an input of the model, or a kernel that "
             "PyTorch does not see."});
  } else if (node.verdict == Verdict::Wrong) {
    node.trouble = Trouble::Wrong;
  } else if (makesWorse && !node.isBackward) {
    convict({index, Trouble::MakesSpecials, describeSpecials(node, around)});
  } else if (makesWorse || makesInfinity) {
    suspect({index, Trouble::MakesSpecials, describeSpecials(node, around)});
  } else if (amplifies) {
    suspect({index, Trouble::LosesDigits, describeLoss(node, around, before), around.leastInputSize,
             halfTheDigits / healing, !node.isBackward && (!reduces || node.drift > pastChance * before)});
  }
  return node.trouble || (!suspects_.empty() && suspects_.back().node == index);
}

void Troubles::suspect(Suspect one) {
  wakes_.back().suspects.push_back(suspects_.size());
  suspects_.push_back(std::move(one));
}

/// Lost digits do harm once they still show beside other values, in a tensor as large as those that they came from.
/// Special values do none if they are masked again: a -inf by a softmax, or a NaN within one of PyTorch's formulas for
/// a gradient.
void Troubles::follow(size_t number, const Surroundings& around, bool amplifies) {
  const Suspect& one = suspects_[number];
  const Trace::Node& node = trace_.nodes.back();
  if (trace_.nodes[one.node].trouble) return;
  if (one.trouble == Trouble::LosesDigits) {
    if (!(node.drift >= one.level)) return;
    if (around.inputCount > 1 && around.size >= one.spread) convict(one);
  } else if (!node.isBackward && (amplifies || makesNan(node, around))) {
    convict(one);
  } else if (specialCounts(node.range).empty() || node.isBackward != trace_.nodes[one.node].isBackward) {
    return;
  }
  wakes_.back().suspects.push_back(number);
}

void Troubles::convict(const Suspect& one) {
  Trace::Node& node = trace_.nodes[one.node];
  node.trouble = one.trouble;
  node.explanation =
      one.explanation + (node.verdict == Verdict::Rounding ? " The op itself is computed correctly." : "");
}

void Troubles::conclude() {
  for (const Wake& wake : wakes_) {
    for (const size_t number : wake.suspects) {
      if (wake.isEnd && suspects_[number].countsAtEnd) convict(suspects_[number]);
    }
  }
}

}  // namespace ulp
