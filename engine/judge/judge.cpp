#include "engine/judge/judge.hpp"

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
constexpr int64_t screenedAtOnce = 1024;
constexpr int64_t refinedTerms = 1 << 17;  // about a quarter of a second in MPFR

constexpr double outsideUlps = 2;  // what rounding a step or two to a narrow storage dtype costs

template <class T>
struct Sample {
  T got, truth, budget;
  double scale = 0;
  bool disputed = false;
  int64_t element = -1;
};

/// Floors and disputed places matter only to elements over their budget, and would cost another pass over each slice.
/// So they are left out until one such element throws this.
struct FloorsNeeded {};

struct Ranked {
  Finding finding;
  double doubt;  ///< the reference's own error, in ULPs
  [[nodiscard]] double ceiling() const { return finding.ulps + doubt; }
};

/// Against a true 0, an ordinary f64 is more ULPs off than an f64 can count.
double finiteUlps(double ulps) { return std::min(formatOf(DType::F64).largest, ulps); }

bool ranksHigher(const Ranked& a, const Ranked& b) {
  return std::pair(a.ceiling(), b.finding.element) > std::pair(b.ceiling(), a.finding.element);
}

/// One thread's share of a tally.
struct Share {
  Tally tally;
  double severity = 0;
  std::vector<Ranked> ranked;
  double cutoff = -1;                        ///< what a ceiling must reach to be ranked
  std::vector<Sample<long double>> pending;  ///< the reference could not vouch for these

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
    cutoff = ranked.back().ceiling() * (1 + 1e-12);  // or equal errors would all be ranked in turn
  }
};

class Judge : public Observer {
 public:
  Judge(const Reference& reference, const Candidate& candidate, bool hasFloors)
      : reference_(reference),
        index_(candidate.output),
        output_(reference.outputs()[index_]),
        storage_(candidate.storage),
        narrowest_(candidate.narrowest),
        outside_(candidate.outside),
        hasFloors_(hasFloors) {}

  void begin() override { shares_.clear(); }

  void observe(const Tile& tile, const Access& elements, std::span<const Operand> operands) override {
    output_.value->dtype == DType::F64 ? observeAs<double>(tile, elements, operands)
                                       : observeAs<long double>(tile, elements, operands);
  }

  Tally finish(const Truth* kept, const std::stop_token& stop) {
    Share total = freshShare();
    for (const Share& share : shares_) {
      total.blame(share.tally.verdict, share.severity, share.tally.culprit, share.tally.offenders);
      addTo(total.tally.histogram, share.tally.histogram);
      total.tally.sumUlps += share.tally.sumUlps;
      if (outside_) total.tally.audit->add(*share.tally.audit);
      total.ranked.insert(total.ranked.end(), share.ranked.begin(), share.ranked.end());
      total.pending.insert(total.pending.end(), share.pending.begin(), share.pending.end());
    }
    settlePending(total, kept, stop);
    total.trim();
    settleWorst(total, kept, stop);
    return total.tally;
  }

 private:
  [[nodiscard]] Share freshShare() const {
    Share share;
    if (outside_) share.tally.audit.emplace(storage_, output_.shape);
    return share;
  }

  template <class T>
  [[nodiscard]] Sample<T> sampleAt(std::span<const Operand> in, int64_t index) const {
    Sample<T> sample{*in[0].at<T>(index), *in[1].at<T>(index), *in[2].at<T>(index)};
    if (hasFloors_) {
      sample.scale = static_cast<double>(*in[3].at<T>(index));
      sample.disputed = *in[4].at<T>(index) != 0;
    }
    return sample;
  }

  template <class T>
  [[nodiscard]] bool isVouchedFor(const Sample<T>& sample) const {
    const T doubt = sample.budget * reference_.shrink();
    return std::isfinite(doubt) && doubt <= Reference::tolerance * limitOf(sample);
  }

  template <class T>
  void enter(Audit& audit, const Sample<T>& sample, int64_t column) const {
    audit.add(static_cast<double>(sample.got), static_cast<double>(sample.truth),
              static_cast<double>(std::min(sample.budget, limitOf(sample))), column);
  }

  template <class T>
  void auditTile(Audit& audit, const Tile& tile, const Access& elements, std::span<const Operand> in) const {
    tile.forEachPart(elements, [&, width = audit.width()](const Tile::Part& part) {
      const int64_t step = part.columnStride % width;
      for (int64_t row = 0; row < part.rows; ++row) {
        int64_t column = (part.offset + row * part.rowStride) % width;
        for (int64_t i = 0; i < part.columns; ++i, column += step - (column + step >= width ? width : 0)) {
          const Sample<T> sample = sampleAt<T>(in, part.index + row * part.tileRowStride + i);
          if (isVouchedFor(sample)) enter(audit, sample, column);
        }
      }
    });
  }

  template <class T>
  void observeAs(const Tile& tile, const Access& elements, std::span<const Operand> in) {
    Share& share = shares_.local();
    if (outside_) auditTile<T>(*share.tally.audit, tile, elements, in);
    const auto examine = [&](int64_t index) {
      const Sample<T> sample = sampleAt<T>(in, index);
      const auto locate = [&] { return tile.offsetOf(elements, index); };
      if (isVouchedFor(sample))
        return record(share, sample, static_cast<T>(sample.budget * reference_.shrink()), locate);
      if (!hasFloors_) throw FloorsNeeded();
      share.pending.push_back({sample.got, sample.truth, sample.budget, sample.scale, sample.disputed, locate()});
    };

    const bool screens = std::is_same_v<T, double> && storage_ != DType::F64;
    Screening screening{storage_, reference_.shrink(),
                        reference_.budgetLimit() / 2 / formatOf(storage_).unitRoundoff()};
    std::array<int32_t, screenedAtOnce> rest;
    tile.forEachRun([&](int64_t first, int64_t count) {
      for (int64_t done = 0; screens && done < count; done += screenedAtOnce) {
        screening.cutoff = share.cutoff;
        const int64_t found =
            screen_(screening, in.data(), first + done, std::min(screenedAtOnce, count - done), rest.data());
        std::for_each_n(rest.begin(), found, examine);
      }
      for (int64_t index = first; !screens && index < first + count; ++index) examine(index);
    });
    for (size_t bin = 0; bin < screening.histogram.size(); ++bin)
      share.tally.histogram[bin] += screening.histogram[bin];
    share.tally.sumUlps += screening.sumUlps;
  }

  template <class T>
  [[nodiscard]] T limitOf(const Sample<T>& sample) const {
    if (reference_.budgetLimit() == infinity) return infinity;
    return reference_.budgetLimit() * std::fmax(std::abs(sample.truth), sample.scale);
  }

  template <class T>
  [[nodiscard]] Verdict excuse(const Sample<T>& sample, T error, double ulp) const {
    if (!hasFloors_) throw FloorsNeeded();
    const double scale = std::isfinite(sample.scale) ? sample.scale : 0;
    const double working = formatOf(reference_.working()).unitRoundoff();
    const double floorUlp = ulpAt(storage_, scale);
    if (error <= floorUlp / 2 + floorRoundoffs * working * scale) return Verdict::Imprecise;
    if (outside_ && isNarrow(storage_) && error <= outsideUlps * std::max(ulp, floorUlp)) return Verdict::Imprecise;
    if (const Format& narrow = formatOf(narrowest_); narrow.unitRoundoff() > working && std::isfinite(error)) {
      const T budget = ulp / 2 + sample.budget * (narrow.unitRoundoff() / working) + narrow.smallestSubnormal();
      if (error <= budget && error <= narrowShare * std::max<T>(scale, std::abs(sample.truth)))
        return Verdict::Imprecise;
    }
    return sample.disputed ? Verdict::Convention : Verdict::Wrong;
  }

  /// `doubt` is the reference's own error. Few elements need their number, which is slow to `locate`.
  template <class T, class Locate>
  void record(Share& share, Sample<T> sample, T doubt, Locate locate) const {
    sample.budget = std::min(sample.budget, limitOf(sample));
    const auto got = static_cast<double>(sample.got);
    const auto truth = static_cast<double>(sample.truth);
    const bool finite = std::isfinite(got) && std::isfinite(sample.truth);
    const double ulp = ulpAt(storage_, truth);
    const T error = finite ? std::abs(sample.got - sample.truth) : infinity;
    const T allowed = static_cast<T>(ulp) / 2 + sample.budget;
    const double ulps = finite ? finiteUlps(static_cast<double>(error / ulp)) : infinity;
    const auto finding = [&] { return Finding{locate(), got, truth, ulps, static_cast<double>(allowed / ulp)}; };
    if (finite) {
      ++share.tally.histogram[binOf(ulps)];
      share.tally.sumUlps += ulps;
      if (const auto doubtUlps = static_cast<double>(doubt / ulp); ulps + doubtUlps > share.cutoff)
        share.ranked.push_back({finding(), doubtUlps});
      if (share.ranked.size() > 2 * worstKept) share.trim();
      if (error <= allowed) return;
    }
    // A value that the budget lets reach the overflow threshold may overflow.
    const auto farthest = static_cast<double>(sample.truth + std::copysign(sample.budget, sample.truth));
    if (!finite && (sameValue(got, roundTo(storage_, truth)) || sameValue(got, roundTo(storage_, farthest)))) return;
    const Verdict verdict = excuse(sample, error, ulp);
    const double severity = finite ? static_cast<double>(error / allowed) : infinity;
    if (verdict == share.tally.verdict && severity < share.severity) {
      ++share.tally.offenders;
    } else if (verdict >= share.tally.verdict) {
      share.blame(verdict, severity, finding(), 1);
    }
  }

  void settlePending(Share& total, const Truth* kept, const std::stop_token& stop) const {
    std::ranges::sort(total.pending, {}, &Sample<long double>::element);
    std::vector<int64_t> elements;
    for (const auto& sample : total.pending) elements.push_back(sample.element);
    const auto refined = reference_.refine(index_, elements, stop);
    for (size_t index = 0; index < refined.size(); ++index) {
      Sample<long double>& sample = total.pending[index];
      sample.truth = refined[index].value;
      sample.budget = std::isfinite(refined[index].budget) ? refined[index].budget : 0;
      total.tally.uncertified += refined[index].certified ? 0 : 1;
      record(total, sample, 0.0L, [&] { return sample.element; });
      if (outside_) enter(*total.tally.audit, sample, sample.element % total.tally.audit->width());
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
      const double ulps = finiteUlps(
          static_cast<double>(std::abs(finding.got - refined[index].value) / ulpAt(storage_, finding.truth)));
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
  bool outside_;
  bool hasFloors_;
  Screen screen_ = kernelsFor(DType::F64).screen;
  tbb::enumerable_thread_specific<Share> shares_{[this] { return freshShare(); }};
};

Judgement judgeOnce(const Reference& reference, const std::vector<Candidate>& candidates, bool keep, bool withFloors,
                    const std::stop_token& stop) {
  std::deque<Judge> judges;
  std::vector<Wanted> wanted;
  for (const Candidate& candidate : candidates) {
    const Reference::Output& output = reference.outputs()[candidate.output];
    const DType wide = output.value->dtype;
    Exprs operands{input(candidate.got.reshaped(output.value->shape), wide), output.value, output.budget};
    if (withFloors) operands.insert(operands.end(), {output.scale, output.disputed});
    Observer* observer = &judges.emplace_back(reference, candidate, withFloors);
    wanted.push_back({makeNode(Primitive::Observe, wide, output.value->shape, operands, observer), wide});
  }
  for (const Reference::Output& output : keep ? reference.outputs() : std::vector<Reference::Output>()) {
    wanted.insert(wanted.end(), {{output.value, DType::F64}, {output.budget, reference.working()}});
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

}  // namespace

double Tally::meanUlps() const {
  return sumUlps /
         static_cast<double>(std::max<int64_t>(std::accumulate(histogram.begin(), histogram.end(), int64_t{0}), 1));
}

Judgement judge(const Reference& reference, const std::vector<Candidate>& candidates, bool keep,
                const std::stop_token& stop) {
  const auto isNarrowed = [&](const Candidate& candidate) { return !fitsIn(reference.working(), candidate.narrowest); };
  try {
    return judgeOnce(reference, candidates, keep,
                     reference.budgetLimit() < infinity || std::ranges::any_of(candidates, isNarrowed), stop);
  } catch (const FloorsNeeded&) {
    return judgeOnce(reference, candidates, keep, true, stop);
  }
}

}  // namespace ulp
