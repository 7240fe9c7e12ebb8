#include "engine/diagnose/lineup.hpp"

#include <cmath>
#include <ranges>
#include <set>

#include "engine/cpu/chunks.hpp"
#include "engine/diagnose/replay.hpp"

namespace ulp {
namespace {

constexpr int64_t sampledTerms = 1 << 15;  // a hundred replays of so many take a blink

constexpr int64_t productsPerTerm = 8;  // in matrix products, which are quicker
constexpr double costlyProducts = 1 << 23;

// When a replay reproduces an output.
constexpr double enoughShare = 0.8;               // of the disputed elements; a kernel's own roundings spoil the rest
constexpr double sameDeviation = 0.01;            // two values agree if they differ by this share of their error
constexpr double slipBesideFault = 1e-4;          // an error this small beside the worst is not part of the fault,
constexpr double slipBesideValues = 1e-6;         // if it is also this small beside the largest value
constexpr double shortcutBesideFault = 1.0 / 64;  // the same two for a narrow dtype, in which kernels keep steps
constexpr double shortcutRoundoffs = 2;
constexpr double farOff = 30;            // the logarithm of the ULPs that a NaN or an infinity counts as
constexpr double unwrittenDistance = 2;  // so that a replay with real values there comes first

// When that is no accident.
constexpr double leastOdds =
    1e3;  // against hitting the wrong values so nearly by chance, which hundreds of suspects try
constexpr double timesCloser = 4;  // than the true values, where the errors are too near the noise to be reproduced

constexpr double timesRefuting = 16;  // its budget, by which a replay misses an element that is right
constexpr int leastTelling = 16;      // elements that it must then explain

// When a replay's rounding noise only resembles an output's.
constexpr double noisyShare = 0.25;        // noise touches many elements
constexpr double worstTimesReplay = 6;     // and another order of additions changes its worst by no more than this
constexpr double sizeGap = 2;              // nor its mean logarithm by more than this
constexpr double sizeShare = 0.4;          // or to less than this share
constexpr double parallelSlices = 0.45;    // the mean cosine of two errors that each move a whole slice
constexpr double leastKinship = 0.8;       // the cosine of the output and the truth, below which it is no noisy copy
constexpr double oneFactorCosine = 0.995;  // errors this parallel to the truth are a constant factor, which is no noise

int64_t longestProductIn(const Expr& value) {
  int64_t longest = 0;
  for (const Expr& node : topologicalOrder({value})) {
    if (node->primitive == Primitive::Matmul) longest = std::max(longest, node->operands[0]->shape.back());
  }
  return longest;
}

/// The culprit's slice, and as many neighbours as are cheap to replay.
Box sampleAround(int64_t culprit, const Problem& problem, const Expr& value, const Axes& axes) {
  const Shape& shape = value->shape;
  const Coordinates at = unravel(culprit, shape);
  Box box = sliceThrough(at, shape, axes);
  const int64_t sliceTerms = sizeOf(shapeOf(box)) * std::max(divideUp(problem.first().size(), sizeOf(shape)),
                                                             longestProductIn(value) / productsPerTerm);
  int64_t room = std::max<int64_t>(sampledTerms / std::max<int64_t>(sliceTerms, 1), sizeOf(shapeOf(box)) == 1 ? 8 : 2);
  for (int axis = rankOf(shape) - 1; axis >= 0; --axis) {
    if (std::ranges::contains(axes, axis)) continue;
    const int64_t count = std::min(room, shape[axis]);
    box[axis] = {std::clamp<int64_t>(at[axis] - count / 2, 0, shape[axis] - count), count};
    room /= count;
  }
  return box;
}

Numbers finite(Numbers values) {
  std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, 0);
  return values;
}

double cosine(std::span<const double> a, std::span<const double> b) {
  long double ab = 0;
  long double aa = 0;
  long double bb = 0;
  for (size_t index = 0; index < a.size(); ++index) {
    ab += static_cast<long double>(a[index]) * b[index];
    aa += static_cast<long double>(a[index]) * a[index];
    bb += static_cast<long double>(b[index]) * b[index];
  }
  return ab == 0 ? 0 : static_cast<double>(std::abs(ab) / std::sqrt(aa * bb));
}

}  // namespace

Lineup::Lineup(const RunResult& result, size_t output, std::stop_token stop)
    : problem_(result.setting->problem),
      stop_(std::move(stop)),
      output_(output),
      isConvention_(result.tallies[output].verdict == Verdict::Convention),
      inputs_(result.setting->reference.storage()),
      storage_(result.storageOf(output_)),
      shape_(result.setting->reference.outputs()[output_].value->shape),
      axes_(problem_.sliceAxes(rankOf(shape_))),
      box_(sampleAround(std::max<int64_t>(result.tallies[output_].culprit.element, 0), problem_,
                        result.setting->reference.outputs()[output_].value, axes_)),
      length_(sizeOf(extentsOn(shapeOf(box_), axes_))),
      got_(bySlice(result.outputs[output_].reshaped(shape_).sliced(box_))),
      truth_(bySlice(runPart(result.setting->reference.outputs()[output_].value, box_, DType::F64, {}, {}, stop_))),
      allowed_(bySlice(result.budgetOn(output_, box_, stop_))) {
  for (size_t index = 0; index < got_.size(); ++index)
    allowed_[index] = std::isfinite(truth_[index]) ? allowed_[index] * ulpAt(storage_, truth_[index]) : 0;
  const Coordinates at = unravel(std::max<int64_t>(result.tallies[output_].culprit.element, 0), shape_);
  atCulprit_ = sliceThrough(at, shape_, {});
  isCostly_ = productsIn(partOf(result.setting->reference.outputs()[output_].value, box_)) > costlyProducts;
  Axes order = otherAxes(axes_, rankOf(shape_));
  order.append_range(axes_);
  for (const int axis : order) culprit_ = culprit_ * box_[axis].count + at[axis] - box_[axis].start;
  double largest = 0;
  double farthest = 0;
  for (size_t index = 0; index < got_.size(); ++index) {
    if (std::isfinite(truth_[index])) largest = std::max(largest, std::abs(truth_[index]));
    if (isOff(got_[index], index))
      farthest = std::max(farthest, std::fmin(std::abs(got_[index] - truth_[index]), infinity));
  }
  // Beside a gross fault, a kernel's small slips must not count against the suspect that explains it.
  const double shortcut = shortcutRoundoffs * formatOf(inputs_).unitRoundoff();
  const double slip = std::min((isNarrow(inputs_) ? shortcutBesideFault : slipBesideFault) * farthest,
                               std::max(slipBesideValues, shortcut) * largest);
  for (double& allowed : allowed_) allowed = std::max(allowed, slip);
}

Numbers Lineup::replayed(const Run& run, std::optional<DType> storedAs, const Box& box) const {
  try {
    const Recipe recipe = recipeOf(*problem_.op, run);
    const Program program = compile(problem_, recipe, settle(run.arithmetic, recipe, inputs_));
    const Expr& root = program.valueOf(output_);
    if (root->shape != shape_) return {};
    return bySlice(storedAs ? runPart(root, box, *storedAs, program.arithmetic, {}, stop_)
                            : partInF64(root, box, stop_));
  } catch (const Error&) {
    return {};
  }
}

/// The roundings of a fault of logic are not the kernel's, and would only add noise.
DType Lineup::keptAs(const Suspect& suspect) const { return suspect.isLogic ? defaultCompute(storage_) : storage_; }

Lineup::Glance Lineup::glanceAt(const Suspect& suspect) const {
  // Narrow sums make a matrix product a hundred times as slow, so a long one gets only the likeliest of them.
  const Arithmetic& arithmetic = suspect.run.arithmetic;
  if (isCostly_ && arithmetic.accumulate && arithmetic.order != SumOrder::Sequential) return Glance::RuledOut;
  if (suspect.noisy) return Glance::MayFit;
  const Numbers replay = replayed(suspect.run, keptAs(suspect), atCulprit_);
  if (replay.empty()) return Glance::NoEffect;
  if (suspect.resized) return Glance::MayFit;
  const double value = replay[0];
  const double got = got_[culprit_];
  if (reproduces(value, culprit_) || (suspect.unwritten && std::isnan(value))) return Glance::MayFit;
  const double error = std::abs(got - truth_[culprit_]);
  const bool isGross = !(error <= timesRefuting * allowed_[culprit_]);
  if (std::abs(got - value) <= (isGross ? error / 2 : error + allowed_[culprit_]) && std::isfinite(error))
    return Glance::MayFit;
  // Where the recipe's own guards differ, a NaN says nothing of the fault.
  return std::isfinite(value) && isOff(value, culprit_) ? Glance::RuledOut : Glance::NoEffect;
}

Fit Lineup::fitOf(const Suspect& suspect) const {
  const Numbers replay = replayed(suspect.run, keptAs(suspect), box_);
  const auto isNan = [](double value) { return std::isnan(value); };
  if (replay.empty() || (suspect.unwritten && (output_ > 0 || std::ranges::all_of(replay, isNan)))) return {};
  const Fit fit = compared(replay, suspect);
  return fit.evidence || !suspect.noisy ? fit : likeness(replay, suspect.run.arithmetic.accumulate, fit.share);
}

Fit Lineup::fitOfMultiple() const {
  long double along = 0;
  long double squares = 0;
  for (const auto [got, truth] : std::views::zip(finite(got_), finite(truth_))) {
    along += static_cast<long double>(got) * truth;
    squares += static_cast<long double>(truth) * truth;
  }
  Numbers multiple = truth_;
  for (double& value : multiple) value *= static_cast<double>(along / squares);
  return got_.size() < leastTelling ? Fit() : compared(multiple, {});
}

Suspect Lineup::fitted(const Suspect& suspect) const {
  // Secant steps, from no fault at all.
  std::array<double, 2> multiples{0, 1};
  Numbers before = truth_;
  for (int step = 0; step < 3; ++step) {
    const Numbers values = replayed(suspect.resized(multiples[1]).run, std::nullopt, box_);
    double along = 0;
    double squares = 0;
    for (size_t index = 0; index < values.size(); ++index) {
      const double shift = (values[index] - before[index]) / allowed_[index];
      const double left = (got_[index] - values[index]) / allowed_[index];
      if (!std::isfinite(shift * left)) continue;
      along += shift * left;
      squares += shift * shift;
    }
    const double next = multiples[1] + along / squares * (multiples[1] - multiples[0]);
    if (!std::isfinite(next)) break;
    multiples = {multiples[1], next};
    before = values;
    if (std::abs(next / multiples[0] - 1) < sameDeviation / 4) break;
  }
  return suspect.resized(multiples[1]);
}

bool Lineup::tellsApart(const std::string& change, const Run& first, const Run& second) const {
  const auto after = [&](Run run) {
    run.steps = Formula{change + "\n" + recipeOf(*problem_.op, run).text, run.listed()};
    return replayed(run, defaultCompute(storage_), box_);
  };
  return std::ranges::any_of(std::views::zip(after(first), after(second)), [&, typical = std::abs(truth_[0])](
                                                                               const auto& pair) {
    const auto [a, b] = pair;
    return !sameValue(a, b) && !(std::abs(a - b) <= std::max(std::abs(a), std::isfinite(typical) ? typical : 0) / 8);
  });
}

Numbers Lineup::bySlice(const Tensor& part) const {
  Axes order = otherAxes(axes_, part.rank());
  order.insert(order.end(), axes_.begin(), axes_.end());
  Numbers numbers(part.size());
  readChunk(part.viewed(part.layout().permuted(order)), 0, part.size(), numbers.data());
  return numbers;
}

bool Lineup::isOff(double value, size_t index) const {
  return !isWithin(value, truth_[index], allowed_[index] - ulpAt(storage_, truth_[index]) / 2, storage_);
}

bool Lineup::reproduces(double value, size_t index) const {
  if (sameValue(roundTo(storage_, value), got_[index])) return true;
  const double truth = std::isfinite(truth_[index]) ? truth_[index] : 0;
  const double deviation = std::max(std::abs(got_[index] - truth), std::abs(value - truth));
  const double noise = std::min(2 * allowed_[index] + ulpAt(storage_, value), deviation / 2);
  return std::isfinite(deviation) && std::abs(got_[index] - value) <= std::max(noise, deviation * sameDeviation);
}

Fit Lineup::compared(const Numbers& replay, const Suspect& suspect) const {
  double disputed = 0;
  double reproduced = 0;
  double zeros = 0;  // of those reproduced
  double right = 0;
  double rightNumbers = 0;
  double strongest = 0;
  double distance = 0;
  double logOdds = 0;
  bool sharesSpecials = false;
  std::set<double> seen;
  std::optional<double> leftOver;  // what unwritten memory holds
  for (size_t index = 0; index < got_.size(); ++index) {
    const double got = got_[index];
    const bool blank = suspect.unwritten && std::isnan(replay[index]);
    const bool gotOff = isOff(got, index);
    const double gap = sameValue(got, roundTo(storage_, replay[index])) ? 0 : std::abs(got - replay[index]);
    distance += blank ? unwrittenDistance : std::fmin(std::log1p(gap / ulpAt(storage_, replay[index])), farOff);
    right += gotOff ? 0 : 1;
    rightNumbers += !gotOff && got != 0 ? 1 : 0;
    if (!gotOff && (!isOff(replay[index], index) || (blank && got == 0))) continue;
    ++disputed;
    if (blank && !leftOver) leftOver = got;
    // What was left in memory is not nearly right.
    const bool isNear = std::abs(got - truth_[index]) < sameDeviation * std::abs(truth_[index]);
    if (!(blank ? sameValue(got, *leftOver) && !isNear : reproduces(replay[index], index))) continue;
    ++reproduced;
    zeros += blank || got == 0 ? 1 : 0;
    sharesSpecials = sharesSpecials || !std::isfinite(got);
    // Many faults give a 0 or a NaN, and one number many times over is one piece of evidence.
    const double error = std::abs(got - (std::isfinite(truth_[index]) ? truth_[index] : 0));
    if (blank || got == 0 || !std::isfinite(got) || !seen.insert(got).second) continue;
    const double own = std::log(std::max(error / std::max(gap, ulpAt(storage_, got) / 2), 1.0));
    logOdds += own;
    strongest = std::max(strongest, own);
  }
  if (suspect.resized) logOdds -= strongest;  // fitting can always explain one
  // To err at the same few places among many is evidence too, unless it is only by a NaN that a fault passes on.
  if (!sharesSpecials && disputed > 0)
    logOdds += zeros * std::log1p(rightNumbers / disputed) +
               std::min<double>(reproduced - zeros, std::ssize(seen)) * std::log1p(right / disputed);
  Fit fit{{}, reproduced / std::max(disputed, 1.0), distance / static_cast<double>(got_.size())};
  const bool isConstant = got_.size() > 1 && std::ranges::all_of(got_, [&](double value) { return value == got_[0]; });
  if (fit.share < enoughShare) {
    if (!suspect.unwritten && !isConstant && isMuchCloser(replay, truth_)) fit.evidence = Match::Evidence::Digits;
  } else if (logOdds >= std::log(leastOdds) && !isConstant) {
    fit.evidence = Match::Evidence::Digits;
  } else if (suspect.makesSpecials && (sharesSpecials || isConvention_)) {
    fit = {sharesSpecials ? Match::Evidence::Specials : Match::Evidence::Digits, fit.share, 0};
  }
  return fit;
}

bool Lineup::refutes(const Suspect& suspect) const {
  const Numbers replay = replayed(suspect.run, keptAs(suspect), box_);
  const auto isFar = [&](size_t index) {
    return !isOff(got_[index], index) && std::isfinite(got_[index]) &&
           !(std::abs(replay[index] - got_[index]) <= timesRefuting * allowed_[index]);
  };
  return !replay.empty() &&
         (isMuchCloser(truth_, replay) || std::ranges::any_of(std::views::iota(size_t{0}, replay.size()), isFar));
}

bool Lineup::isMuchCloser(const Numbers& near, const Numbers& far) const {
  double toFar = 0;
  double toNear = 0;
  int telling = 0;
  for (size_t index = 0; index < got_.size(); ++index) {
    const auto gapTo = [&](double value) {
      if (sameValue(got_[index], roundTo(storage_, value))) return 0.0;
      return std::max(std::abs(got_[index] - value) - ulpAt(storage_, value) / 2, 0.0) / allowed_[index];
    };
    toFar += gapTo(far[index]);
    toNear += gapTo(near[index]);
    telling += gapTo(far[index]) > timesCloser * gapTo(near[index]) ? 1 : 0;
  }
  // What is left must be no more than noise, or the suspect has only found a part of the fault.
  return telling >= leastTelling && std::isfinite(toFar) && toFar > timesCloser * toNear &&
         toNear < static_cast<double>(got_.size());
}

/// Noise touches many elements, makes no NaN that the replay lacks, and at its worst is not far above the replay's.
bool Lineup::isMereNoise(const Numbers& replay, const std::array<Numbers, 2>& errors) const {
  const auto worst = [](const Numbers& all) { return std::max(std::ranges::max(all), -std::ranges::min(all)); };
  const auto hasNan = [](const Numbers& all) {
    return std::ranges::any_of(all, [](double value) { return std::isnan(value); });
  };
  size_t off = 0;
  for (size_t index = 0; index < got_.size(); ++index) off += isOff(got_[index], index) ? 1 : 0;
  return static_cast<double>(off) > noisyShare * static_cast<double>(got_.size()) &&
         (hasNan(got_) ? hasNan(replay) : worst(errors[0]) <= worstTimesReplay * worst(errors[1]));
}

/// Rounding noise cannot be reproduced without the kernel's own order. But it has a size, and leaves a trace: a
/// faulty sum moves a whole slice one way, or is itself a value of the accumulator's dtype.
Fit Lineup::likeness(const Numbers& replay, std::optional<DType> accumulator, double share) const {
  std::array<Numbers, 2> errors;
  std::array<double, 2> sizes{};
  const Numbers truth = finite(truth_);
  for (size_t side = 0; side < 2; ++side) {
    for (size_t index = 0; index < got_.size(); ++index) {
      const double value = (side == 0 ? got_ : replay)[index];
      const double error = std::isfinite(value - truth_[index]) ? value - truth_[index] : 0;
      errors[side].push_back(error);
      sizes[side] +=
          isOff(value, index) ? std::fmin(std::log(std::abs(value - truth_[index]) / allowed_[index]) + 1, farOff) : 0;
    }
  }
  const double gap = std::abs(sizes[0] - sizes[1]) / static_cast<double>(got_.size());
  if (gap > sizeGap || std::min(sizes[0], sizes[1]) < sizeShare * std::max(sizes[0], sizes[1]) ||
      !isMereNoise(replay, errors))
    return {{}, share};

  if (cosine(finite(got_), truth) < (length_ > 1 ? leastKinship : std::numeric_limits<double>::min()))
    return {{}, share};
  const auto length = static_cast<size_t>(length_);
  const auto terms = static_cast<double>(problem_.sliceLength());
  const auto fitsAccumulator = [&](double value) {
    const double undivided = value * terms;  // of a mean
    return sameValue(roundTo(*accumulator, value), value) ||
           std::abs(roundTo(*accumulator, undivided) - undivided) <= 2 * terms * ulpAt(DType::F32, value);
  };
  const auto alikeIf = [&](bool isAlike) {
    return Fit{isAlike ? std::optional(Match::Evidence::Size) : std::nullopt, share, gap};
  };
  if (problem_.op->axes == AxisUse::None || length == 1) {
    // Values that are stored as narrowly would fit the accumulator anyway.
    return alikeIf(accumulator
                       ? formatOf(storage_).mantissaBits > formatOf(*accumulator).mantissaBits &&
                             std::ranges::all_of(got_, fitsAccumulator) && std::ranges::all_of(replay, fitsAccumulator)
                       : length == 1);
  }
  double parallel = 0;
  for (size_t first = 0; first < got_.size(); first += length)
    parallel += cosine(std::span(errors[0]).subspan(first, length), std::span(errors[1]).subspan(first, length));
  const bool oneFactor =
      got_.size() > length && cosine(errors[0], truth) > std::max(oneFactorCosine, cosine(errors[1], truth));
  return alikeIf(!oneFactor &&
                 parallel * static_cast<double>(length) > parallelSlices * static_cast<double>(got_.size()));
}

}  // namespace ulp
