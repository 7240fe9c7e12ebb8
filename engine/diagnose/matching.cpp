#include "engine/diagnose/matching.hpp"

#include <cmath>
#include <set>

#include "engine/cpu/chunks.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/diagnose/suspects.hpp"
#include "engine/judge/part.hpp"

namespace ulp {
namespace {

constexpr int64_t sampledTerms = 1 << 15;  // a hundred replays of so many take a blink

// When a replay reproduces an output.
constexpr double enoughShare = 0.8;        // of the disputed elements; a kernel's own roundings spoil the rest
constexpr double sameDeviation = 0.01;     // two values agree if they differ by this share of their error
constexpr double slipBesideFault = 1e-4;   // an error this small beside the worst is not part of the fault,
constexpr double slipBesideValues = 1e-6;  // if it is also this small beside the largest value
constexpr double gainOverBase = 0.05;      // in share, that a fault must add to its recipe to explain anything
constexpr double farOff = 30;              // the logarithm of the ULPs that a NaN or an infinity counts as
constexpr double unwrittenDistance = 2;    // so that a replay with real values there comes first

// When a replay's rounding noise only resembles an output's.
constexpr double noisyShare = 0.25;        // noise touches many elements
constexpr double worstTimesReplay = 6;     // and another order of additions changes its worst by no more than this
constexpr double sizeGap = 2;              // nor its mean logarithm by more than this
constexpr double sizeShare = 0.4;          // or to less than this share
constexpr double parallelSlices = 0.45;    // the mean cosine of two errors that each move a whole slice
constexpr double oneFactorCosine = 0.995;  // errors this parallel to the truth are a constant factor, which is no noise
constexpr double textbookHeadStart = 0.5;  // of the distance, since the textbook form is the likelier

/// The output that the verdict is about.
struct Evidence {
  const RunResult& result;
  const Problem& problem = result.setting->problem;
  const Reference& reference = result.setting->reference;
  size_t output = result.culpritOutput;
  const Tensor& got = result.outputs[output];
  DType storage = result.storageOf(output);
  int64_t culprit = result.tallies[output].culprit.element;
};

/// The culprit's slice, and as many neighbours as are cheap to replay.
Box sampleAround(const Evidence& evidence, const Shape& shape, const Axes& axes) {
  const Coordinates at = unravel(evidence.culprit, shape);
  Box box = sliceThrough(at, shape, axes);
  const int64_t sliceTerms = sizeOf(shapeOf(box)) * divideUp(evidence.problem.first().size(), sizeOf(shape));
  int64_t room = std::max<int64_t>(sampledTerms / std::max<int64_t>(sliceTerms, 1), sizeOf(shapeOf(box)) == 1 ? 8 : 2);
  for (int axis = rankOf(shape) - 1; axis >= 0; --axis) {
    if (std::ranges::contains(axes, axis)) continue;
    const int64_t count = std::min(room, shape[axis]);
    box[axis] = {std::clamp<int64_t>(at[axis] - count / 2, 0, shape[axis] - count), count};
    room /= count;
  }
  return box;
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

struct Fit {
  double share = 0;
  double distance = infinity;  ///< the mean logarithm of the ULPs between the two; for a likeness, that of their sizes
  bool alike = false;

  [[nodiscard]] bool exact() const { return share >= enoughShare; }
};

/// The sampled elements, slice by slice, and how well a replay of them fits.
class Lineup {
 public:
  Lineup(const Evidence& evidence, const std::stop_token& stop)
      : evidence_(evidence),
        stop_(stop),
        output_(evidence.reference.outputs()[evidence.output]),
        axes_(evidence.problem.sliceAxes(output_.value->rank())),
        box_(sampleAround(evidence, output_.value->shape, axes_)),
        length_(sizeOf(extentsOn(shapeOf(box_), axes_))),
        got_(bySlice(evidence.got.reshaped(output_.value->shape).sliced(box_))),
        truth_(bySlice(runPart(output_.value, box_, DType::F64, {}, {}, stop))),
        allowed_(bySlice(evidence.result.budgetOn(evidence.output, box_, stop))) {
    for (size_t index = 0; index < got_.size(); ++index) allowed_[index] *= ulpAt(evidence.storage, truth_[index]);
    double largest = 0;
    double farthest = 0;
    for (size_t index = 0; index < got_.size(); ++index) {
      if (std::isfinite(truth_[index])) largest = std::max(largest, std::abs(truth_[index]));
      if (isOff(got_[index], index))
        farthest = std::max(farthest, std::fmin(std::abs(got_[index] - truth_[index]), infinity));
    }
    // Beside a gross fault, a kernel's small slips must not count against the suspect that explains it.
    for (double& allowed : allowed_)
      allowed = std::max(allowed, std::min(slipBesideFault * farthest, slipBesideValues * largest));
  }

  [[nodiscard]] Fit fitOf(const Suspect& suspect) const {
    try {
      const Recipe recipe = recipeOf(*evidence_.problem.op, suspect.run);
      const Program program =
          compile(evidence_.problem, recipe, settle(suspect.run.arithmetic, recipe, evidence_.reference.storage()));
      const Expr& root = program.valueOf(evidence_.output);
      if (root->shape != output_.value->shape || (suspect.unwritten && evidence_.output > 0)) return {};
      const Numbers replay = bySlice(runPart(root, box_, evidence_.storage, program.arithmetic, {}, stop_));
      if (suspect.unwritten && std::ranges::all_of(replay, [](double value) { return std::isnan(value); })) return {};
      const Fit fit = compared(replay, suspect.unwritten);
      return fit.exact() || !suspect.noisy ? fit : likeness(replay, suspect.run.arithmetic.accumulate, fit.share);
    } catch (const Error&) {  // it does not fit this problem
      return {};
    }
  }

 private:
  [[nodiscard]] Numbers bySlice(const Tensor& part) const {
    Axes order = otherAxes(axes_, part.rank());
    order.insert(order.end(), axes_.begin(), axes_.end());
    Numbers numbers(part.size());
    readChunk(part.viewed(part.layout().permuted(order)), 0, part.size(), numbers.data());
    return numbers;
  }

  [[nodiscard]] bool isOff(double value, size_t index) const {
    return !isWithin(value, truth_[index], allowed_[index] - ulpAt(evidence_.storage, truth_[index]) / 2,
                     evidence_.storage);
  }

  [[nodiscard]] bool reproduces(double replayed, size_t index) const {
    if (sameValue(replayed, got_[index])) return true;
    const double truth = std::isfinite(truth_[index]) ? truth_[index] : 0;
    const double deviation = std::max(std::abs(got_[index] - truth), std::abs(replayed - truth));
    const double noise = std::min(2 * allowed_[index] + ulpAt(evidence_.storage, replayed), deviation / 2);
    return std::isfinite(deviation) && std::abs(got_[index] - replayed) <= std::max(noise, deviation * sameDeviation);
  }

  [[nodiscard]] Fit compared(const Numbers& replay, bool unwritten) const {
    double disputed = 0;
    double reproduced = 0;
    double distance = 0;
    for (size_t index = 0; index < got_.size(); ++index) {
      const bool blank = unwritten && std::isnan(replay[index]);
      const bool gotOff = isOff(got_[index], index);
      if (!blank && !sameValue(got_[index], replay[index]))
        distance += std::fmin(
            std::log1p(std::abs(got_[index] - replay[index]) / ulpAt(evidence_.storage, replay[index])), farOff);
      if (blank) distance += unwrittenDistance;
      if (!gotOff && (!isOff(replay[index], index) || (blank && got_[index] == 0))) continue;
      ++disputed;
      reproduced += (blank ? gotOff : reproduces(replay[index], index)) ? 1 : 0;
    }
    return {reproduced / std::max(disputed, 1.0), distance / static_cast<double>(got_.size())};
  }

  /// Noise touches many elements, makes no NaN that the replay lacks, and at its worst is not far above the replay's.
  [[nodiscard]] bool isMereNoise(const Numbers& replay, const std::array<Numbers, 2>& errors) const {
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
  [[nodiscard]] Fit likeness(const Numbers& replay, std::optional<DType> accumulator, double share) const {
    std::array<Numbers, 2> errors;
    std::array<double, 2> sizes{};
    Numbers truth = truth_;
    std::ranges::replace_if(truth, [](double value) { return !std::isfinite(value); }, 0);
    for (size_t side = 0; side < 2; ++side) {
      for (size_t index = 0; index < got_.size(); ++index) {
        const double value = (side == 0 ? got_ : replay)[index];
        const double error = std::isfinite(value - truth_[index]) ? value - truth_[index] : 0;
        errors[side].push_back(error);
        sizes[side] += isOff(value, index)
                           ? std::fmin(std::log(std::abs(value - truth_[index]) / allowed_[index]) + 1, farOff)
                           : 0;
      }
    }
    const double gap = std::abs(sizes[0] - sizes[1]) / static_cast<double>(got_.size());
    if (gap > sizeGap || std::min(sizes[0], sizes[1]) < sizeShare * std::max(sizes[0], sizes[1]) ||
        !isMereNoise(replay, errors))
      return {share};

    const auto length = static_cast<size_t>(length_);
    const auto terms = static_cast<double>(evidence_.problem.sliceLength());
    const auto fitsAccumulator = [&](double value) {
      const double undivided = value * terms;  // of a mean
      return sameValue(roundTo(*accumulator, value), value) ||
             std::abs(roundTo(*accumulator, undivided) - undivided) <= 2 * terms * ulpAt(DType::F32, value);
    };
    if (evidence_.problem.op->axes == AxisUse::None || length == 1)
      return {share, gap,
              accumulator ? std::ranges::all_of(got_, fitsAccumulator) && std::ranges::all_of(replay, fitsAccumulator)
                          : length == 1};
    double parallel = 0;
    for (size_t first = 0; first < got_.size(); first += length)
      parallel += cosine(std::span(errors[0]).subspan(first, length), std::span(errors[1]).subspan(first, length));
    const bool oneFactor =
        got_.size() > length && cosine(errors[0], truth) > std::max(oneFactorCosine, cosine(errors[1], truth));
    return {share, gap,
            !oneFactor && parallel * static_cast<double>(length) > parallelSlices * static_cast<double>(got_.size())};
  }

  const Evidence& evidence_;
  std::stop_token stop_;
  const Reference::Output& output_;
  Axes axes_;
  Box box_;
  int64_t length_;
  Numbers got_;
  Numbers truth_;
  Numbers allowed_;
};

}  // namespace

std::vector<Match> findMatches(const RunResult& result, const std::stop_token& stop) {
  const Evidence evidence{result};
  const std::vector<Suspect> suspects = suspectsFor(evidence.problem, evidence.reference.storage());
  const Lineup lineup(evidence, stop);
  // An output that is not wrong has no fault of logic, and no mere likeness should give it a bad name.
  const bool isSound = result.verdict == Verdict::Imprecise;
  std::vector<Fit> fits(suspects.size());
  parallelFor(std::ssize(suspects), 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      if (!suspects[index].isFitted && !(isSound && suspects[index].isLogic))
        fits[index] = lineup.fitOf(suspects[index]);
    }
  });

  // A fault explains nothing if its recipe does as well without it.
  std::map<std::string, Fit> unharmed;
  std::vector<size_t> order;
  for (size_t index = 0; index < suspects.size(); ++index) {
    const std::string& base = suspects[index].base;
    const Fit& fit = fits[index];
    if (!fit.exact() && (isSound || !fit.alike)) continue;
    if (!base.empty() && !unharmed.contains(base))
      unharmed[base] =
          lineup.fitOf({.run = plainRun(evidence.problem, base, evidence.reference.storage()), .noisy = true});
    if (base.empty() || (fit.exact() ? fit.share > unharmed[base].share + gainOverBase
                                     : !unharmed[base].alike && !unharmed[base].exact()))
      order.push_back(index);
  }

  const auto rank = [&](size_t index) {
    const Suspect& suspect = suspects[index];
    const bool isTextbook =
        suspect.base.empty() && evidence.problem.op->recipe(suspect.name).kind == Recipe::Kind::Textbook;
    return std::pair(!fits[index].exact(),
                     fits[index].distance * (isTextbook && !fits[index].exact() ? textbookHeadStart : 1));
  };
  std::ranges::stable_sort(order, {}, rank);

  std::vector<Match> matches;
  std::set<std::string> named;
  for (const size_t index : order) {
    const Suspect& suspect = suspects[index];
    if ((fits[index].exact() || !fits[order[0]].exact()) && named.insert(suspect.name).second)
      matches.push_back({suspect.name, suspect.detail, suspect.run, fits[index].share, fits[index].exact()});
  }
  return matches;
}

}  // namespace ulp
