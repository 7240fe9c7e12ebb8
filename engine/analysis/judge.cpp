#include "engine/analysis/judge.hpp"

#include <tbb/enumerable_thread_specific.h>

#include <bit>
#include <cmath>
#include <deque>
#include <numeric>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/tile.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr double floorRoundoffs = 32;  // the budget of a typical recipe at one magnitude
constexpr double narrowShare = 0.05;
constexpr int64_t refinedTerms = 1 << 17;  // about a quarter of a second in MPFR

struct Sample {
  int64_t element;
  long double got, truth, budget;
  double scale;
  bool disputed;
};

struct Ranked {
  Finding finding;
  double doubt;  ///< the reference's own error, in ULPs
  [[nodiscard]] double ceiling() const { return finding.ulps + doubt; }
};

/// Against a true 0, an ordinary f64 is more ULPs off than an f64 can count.
double finiteUlps(long double ulps) { return std::fmin(static_cast<double>(ulps), formatOf(DType::F64).largest); }

bool ranksHigher(const Ranked& a, const Ranked& b) {
  return std::pair(a.ceiling(), b.finding.element) > std::pair(b.ceiling(), a.finding.element);
}

/// `ulpAt` without a call or a branch.
class UlpMeter {
 public:
  explicit UlpMeter(const Format& format)
      : lowest_(format.smallestNormal()),
        highest_(std::ldexp(1.0, std::ilogb(format.largest))),
        perBinade_(0.5 / format.unitRoundoff()) {}

  template <class T>
  [[nodiscard]] double ulpsOf(T distance, T at) const {
    const auto binade =
        std::bit_cast<double>(std::bit_cast<uint64_t>(static_cast<double>(at)) & (uint64_t{0x7FF} << 52U));
    return static_cast<double>(distance * (perBinade_ / static_cast<T>(std::min(std::max(binade, lowest_), highest_))));
  }

 private:
  double lowest_;
  double highest_;
  double perBinade_;
};

/// One thread's share of a tally.
struct Share {
  Tally tally;
  double severity = 0;
  std::vector<Ranked> ranked;
  double cutoff = -1;           ///< what a ceiling must reach to be ranked
  std::vector<Sample> pending;  ///< the reference could not vouch for these

  void blame(Verdict verdict, double how, const Finding& finding, int64_t count) {
    if (verdict < tally.verdict || count == 0) return;
    if (verdict > tally.verdict) tally.offenders = 0;
    if (tally.offenders == 0 || std::pair(how, tally.culprit.element) > std::pair(severity, finding.element)) {
      tally.culprit = finding;
      severity = how;
    }
    tally.verdict = verdict;
    tally.offenders += count;
  }

  void trim() {
    std::ranges::sort(ranked, ranksHigher);
    if (ranked.size() <= worstKept) return;
    ranked.resize(worstKept);
    cutoff = ranked.back().ceiling();
  }
};

class Judge : public Observer {
 public:
  Judge(const Reference& reference, const Candidate& candidate)
      : reference_(reference),
        index_(candidate.output),
        output_(reference.outputs()[index_]),
        storage_(candidate.storage),
        narrowest_(candidate.narrowest) {}

  void observe(const Tile& tile, const Access& elements, std::span<const Operand> operands) override {
    output_.value->dtype == DType::F64 ? observeAs<double>(tile, elements, operands)
                                       : observeAs<long double>(tile, elements, operands);
  }

  Tally finish(const Truth* kept, const std::stop_token& stop) {
    Share total;
    for (const Share& share : shares_) {
      total.blame(share.tally.verdict, share.severity, share.tally.culprit, share.tally.offenders);
      addTo(total.tally.histogram, share.tally.histogram);
      total.tally.sumUlps += share.tally.sumUlps;
      total.ranked.insert(total.ranked.end(), share.ranked.begin(), share.ranked.end());
      total.pending.insert(total.pending.end(), share.pending.begin(), share.pending.end());
    }
    settlePending(total, kept, stop);
    total.trim();
    settleWorst(total, kept, stop);
    return total.tally;
  }

 private:
  template <class T>
  void observeAs(const Tile& tile, const Access& elements, std::span<const Operand> in) {
    Share& share = shares_.local();
    const double shrink = reference_.shrink();
    const UlpMeter meter(formatOf(storage_));
    std::array<Histogram, 4> histograms{};  // several, so that one count need not wait for the last
    std::array<double, blockLength> sums{};
    const auto observeBlock = [&](int64_t first, int64_t count) {
      const T* got = in[0].at<T>(first);
      const T* truth = in[1].at<T>(first);
      const T* budget = in[2].at<T>(first);
      // Nearly every element is finite, within its budget and not among the worst. This loop vectorises.
      std::array<double, blockLength> errors;
      std::array<double, blockLength> limits;
      const double cutoff = share.cutoff;
      const double limitUlps = reference_.budgetLimit() / 2 / formatOf(storage_).unitRoundoff();
      for (int64_t i = 0; i < blockLength; ++i) {
        const auto allowed = meter.ulpsOf(budget[i], truth[i]);
        errors[i] = meter.ulpsOf(std::abs(got[i] - truth[i]), truth[i]);
        limits[i] = std::min(cutoff - allowed * shrink, 0.5 + std::min(allowed, limitUlps));
      }
      for (int64_t i = 0; i < count; ++i) {
        if (errors[i] <= limits[i]) [[likely]] {
          ++histograms[i & 3][binOf(errors[i])];
          sums[i] += errors[i];
        } else if (got[i] != truth[i] || std::isfinite(got[i]) || !std::isfinite(budget[i])) {
          Sample sample{tile.offsetOf(elements, first + i),
                        got[i],
                        truth[i],
                        budget[i],
                        static_cast<double>(*in[3].at<T>(first + i)),
                        *in[4].at<T>(first + i) != 0};
          const bool vouched =
              std::isfinite(budget[i]) && !(budget[i] * shrink > Reference::tolerance * limitOf(sample));
          vouched ? record(share, sample, shrink) : share.pending.push_back(sample);
        }
      }
    };
    tile.forEachRun([&](int64_t first, int64_t count) {
      for (int64_t done = 0; done < count; done += blockLength)
        observeBlock(first + done, std::min(blockLength, count - done));
    });
    for (const Histogram& histogram : histograms) addTo(share.tally.histogram, histogram);
    share.tally.sumUlps += std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  [[nodiscard]] long double limitOf(const Sample& sample) const {
    return std::fmin(reference_.budgetLimit() * std::fmax(std::abs(sample.truth), sample.scale), infinity);
  }

  [[nodiscard]] Verdict excuse(const Sample& sample, long double error, double ulp) const {
    const double scale = std::isfinite(sample.scale) ? sample.scale : 0;
    const double working = formatOf(reference_.working()).unitRoundoff();
    if (error <= ulpAt(storage_, scale) / 2 + floorRoundoffs * working * scale) return Verdict::Imprecise;
    const Format& narrow = formatOf(narrowest_);
    const long double budget = ulp / 2 + sample.budget * (narrow.unitRoundoff() / working) + narrow.smallestSubnormal();
    const bool tolerable = error <= budget && error <= narrowShare * std::fmax(std::abs(sample.truth), scale);
    if (narrow.unitRoundoff() > working && std::isfinite(error) && tolerable) return Verdict::Imprecise;
    return sample.disputed ? Verdict::Convention : Verdict::Wrong;
  }

  void record(Share& share, Sample sample, double shrink) const {
    const long double doubt = sample.budget * shrink;
    sample.budget = std::min(sample.budget, limitOf(sample));
    const auto got = static_cast<double>(sample.got);
    const auto truth = static_cast<double>(sample.truth);
    const bool finite = std::isfinite(got) && std::isfinite(sample.truth);
    const double ulp = ulpAt(storage_, truth);
    const long double error = finite ? std::abs(sample.got - sample.truth) : infinity;
    const Finding finding{sample.element, got, truth, finite ? finiteUlps(error / ulp) : infinity,
                          0.5 + static_cast<double>(sample.budget / ulp)};
    if (finite) {
      ++share.tally.histogram[binOf(finding.ulps)];
      share.tally.sumUlps += finding.ulps;
      share.ranked.push_back({finding, static_cast<double>(doubt / ulp)});
      if (share.ranked.size() > 2 * worstKept) share.trim();
    }
    // A value that the budget lets reach the overflow threshold may overflow.
    const auto farthest = static_cast<double>(sample.truth + std::copysign(sample.budget, sample.truth));
    const bool overflows = !finite && sameValue(got, roundTo(storage_, farthest));
    if (sameValue(got, roundTo(storage_, truth)) || overflows || error <= ulp / 2 + sample.budget) return;
    share.blame(excuse(sample, error, ulp), finite ? static_cast<double>(error / (ulp / 2 + sample.budget)) : infinity,
                finding, 1);
  }

  void settlePending(Share& total, const Truth* kept, const std::stop_token& stop) const {
    std::ranges::sort(total.pending, {}, &Sample::element);
    std::vector<int64_t> elements;
    for (const Sample& sample : total.pending) elements.push_back(sample.element);
    const auto refined = reference_.refine(index_, elements, stop);
    for (size_t index = 0; index < refined.size(); ++index) {
      Sample& sample = total.pending[index];
      sample.truth = refined[index].value;
      sample.budget = std::isfinite(refined[index].budget) ? refined[index].budget : 0;
      total.tally.uncertified += refined[index].certified ? 0 : 1;
      record(total, sample, 0);
      if (kept == nullptr) continue;
      kept->value.set(sample.element, static_cast<double>(sample.truth));
      kept->budget.set(sample.element, static_cast<double>(sample.budget));
    }
  }

  /// The largest error is the one figure that people quote, so its contenders get a sharper reference.
  void settleWorst(Share& total, const Truth* kept, const std::stop_token& stop) const {
    double surest = 0;
    for (const Ranked& entry : total.ranked) surest = std::max(surest, entry.finding.ulps - entry.doubt);
    std::vector<int64_t> elements;
    std::vector<Finding*> contenders;
    std::vector<long double> budgets;
    int64_t affordable = -1;
    for (Ranked& entry : total.ranked) {
      if (entry.doubt <= Reference::tolerance || entry.ceiling() < surest) continue;
      if (affordable < 0) affordable = refinedTerms / reference_.termsOf(index_, entry.finding.element);
      if (std::ssize(elements) == affordable) {
        total.tally.ceilingUlps = std::max(total.tally.ceilingUlps, entry.ceiling());
        continue;
      }
      elements.push_back(entry.finding.element);
      budgets.push_back(static_cast<long double>(entry.doubt) / reference_.shrink() *
                        ulpAt(storage_, entry.finding.truth));
      contenders.push_back(&entry.finding);
    }
    const auto refined = reference_.refine(index_, elements, stop, budgets);
    for (size_t index = 0; index < refined.size(); ++index) {
      Finding& finding = *contenders[index];
      finding.truth = static_cast<double>(refined[index].value);
      const double ulps = finiteUlps(std::abs(finding.got - refined[index].value) / ulpAt(storage_, finding.truth));
      --total.tally.histogram[binOf(finding.ulps)];
      ++total.tally.histogram[binOf(ulps)];
      total.tally.sumUlps += ulps - std::exchange(finding.ulps, ulps);
      if (kept != nullptr) kept->value.set(finding.element, finding.truth);
    }
    for (const Ranked& entry : total.ranked) total.tally.worst.push_back(entry.finding);
    std::ranges::stable_sort(total.tally.worst, std::greater(), &Finding::ulps);
  }

  const Reference& reference_;
  size_t index_;
  const Reference::Output& output_;
  DType storage_;
  DType narrowest_;
  tbb::enumerable_thread_specific<Share> shares_;
};

}  // namespace

double Tally::meanUlps() const {
  return sumUlps /
         static_cast<double>(std::max<int64_t>(std::accumulate(histogram.begin(), histogram.end(), int64_t{0}), 1));
}

Judgement judge(const Reference& reference, const std::vector<Candidate>& candidates, bool keep,
                const std::stop_token& stop) {
  std::deque<Judge> judges;
  std::vector<Wanted> wanted;
  for (const Candidate& candidate : candidates) {
    const Reference::Output& output = reference.outputs()[candidate.output];
    const DType wide = output.value->dtype;
    const Exprs operands{input(candidate.got.reshaped(output.value->shape), wide), output.value, output.budget,
                         output.scale, output.disputed};
    Observer* observer = &judges.emplace_back(reference, candidate);
    wanted.push_back({makeNode(Primitive::Observe, wide, output.value->shape, operands, observer), wide});
  }
  for (const Reference::Output& output : keep ? reference.outputs() : std::vector<Reference::Output>()) {
    wanted.insert(wanted.end(), {{output.value, DType::F64}, {output.budget, DType::F64}});
  }
  const std::vector<Tensor> results = evaluate(wanted, stop);

  Judgement judgement;
  for (size_t index = candidates.size(); index < results.size(); index += 2) {
    const Shape& shape = reference.outputs()[judgement.truths.size()].shape;
    judgement.truths.push_back({results[index].reshaped(shape), results[index + 1].reshaped(shape)});
  }
  for (size_t index = 0; index < candidates.size(); ++index) {
    judgement.tallies.push_back(
        judges[index].finish(keep ? &judgement.truths[candidates[index].output] : nullptr, stop));
  }
  return judgement;
}

int64_t sharpen(const Reference& reference, size_t output, const Truth& truth, const std::stop_token& stop) {
  std::vector<int64_t> elements;
  std::vector<long double> budgets;
  for (int64_t element = 0; element < truth.value.size(); ++element) {
    const double ulp = ulpAt(reference.outputs()[output].storage, truth.value.at(element));
    if (truth.budget.at(element) / ulp * reference.shrink() <= Reference::tolerance) continue;
    elements.push_back(element);
    budgets.push_back(truth.budget.at(element));
  }
  const auto refined = reference.refine(output, elements, stop, budgets);
  for (size_t index = 0; index < refined.size(); ++index)
    truth.value.set(elements[index], static_cast<double>(refined[index].value));
  return std::ranges::count(refined, false, &Reference::Element::certified);
}

}  // namespace ulp
