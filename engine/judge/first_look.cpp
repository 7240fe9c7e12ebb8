#include "engine/judge/first_look.hpp"

#include <tbb/enumerable_thread_specific.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <numeric>

#include "engine/cpu/chunks.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/cpu/footprint.hpp"
#include "engine/cpu/tile.hpp"
#include "engine/graph/build.hpp"
#include "engine/judge/budget.hpp"
#include "engine/judge/ranking.hpp"
#include "engine/judge/shortcuts.hpp"

namespace ulp {
namespace {

constexpr int64_t screenedAtOnce = 1024;
constexpr double shownDigits = 0x1p-21;  // a map's cell prints six

template <class T>
struct Sample {
  T got, truth, bound;
  T floor = 0;  ///< the error that the op excuses in a tail, if that was computed
};

/// An element's number and what was got there.
using Pending = std::pair<int64_t, double>;

/// One thread's share of a first look.
struct Share {
  Screening screening;
  std::optional<Audit> audit;
  Ranking ranking;
  Moments moments;
  int64_t besideScreened = 0;  ///< elements whose moments were added to the screen's
  int64_t overflows = 0;
  std::pair<double, int64_t> farthest{-1, 0};  ///< times its budget, and the element's number negated
  std::vector<Pending> pending;                ///< where the reference could not vouch
};

/// How many times the usual errors a listed recipe makes in the narrow arithmetic that it was run in. Other outputs
/// may be of another function, so their errors get no such credit.
double coarsenessOf(const Candidate& candidate) {
  if (!candidate.own || candidate.rivals) return 1;
  return formatOf(coarsestOf(*candidate.own)).unitRoundoff() / formatOf(*candidate.declared.compute).unitRoundoff();
}

class Sifter : public Observer {
 public:
  Sifter(const Setting& setting, const Candidate& candidate, bool keep)
      : reference_(setting.reference),
        candidate_(candidate),
        output_(reference_.outputs()[candidate.output]),
        least_(leastBudgetOf(setting, candidate)),
        coarseness_(coarsenessOf(candidate)),
        keep_(keep) {}

  void begin() override {
    shares_.clear();
    if (grades_) std::memset(grades_.storage(), 0, grades_.storageBytes());
  }

  void observe(const Tile& tile, const Access& elements, std::span<const Operand> operands) override {
    output_.value->dtype == DType::F64 ? observeAs<double>(tile, elements, operands)
                                       : observeAs<long double>(tile, elements, operands);
  }

  Tally finish(const Truth* kept, const std::stop_token& stop) {
    Tally tally;
    Share total = freshShare();
    for (const Share& share : shares_) {
      if (total.audit) total.audit->add(*share.audit);
      total.ranking.add(share.ranking);
      total.moments.add(share.moments);
      total.overflows += share.overflows;
      total.farthest = std::max(total.farthest, share.farthest);
      total.pending.insert(total.pending.end(), share.pending.begin(), share.pending.end());
      addScreened(share, tally);
    }
    tally.refinements = settlePending(total, kept, stop);
    total.ranking.settle(reference_, candidate_, kept, tally, stop);
    tally.uncertified =
        std::ranges::count_if(tally.refinements, [](const auto& entry) { return !entry.second.certified; });
    addScreened(total, tally);
    tally.moments.add(total.moments);
    tally.overflows = total.overflows;
    tally.audit = total.audit;
    if (total.farthest.first >= 0) {
      tally.grades = grades_;
      tally.culprit.element = -total.farthest.second;
    }
    return tally;
  }

 private:
  [[nodiscard]] Share freshShare() const {
    Share share{{candidate_.storage, least_.perBound, least_.perValue, Reference::tolerance / output_.shrink}};
    if (!candidate_.own) share.audit.emplace(candidate_.storage);
    return share;
  }

  static void addScreened(const Share& share, Tally& tally) {
    const Screening& screening = share.screening;
    const auto sumOf = [](const auto& items) { return std::accumulate(items.begin(), items.end(), 0.0); };
    for (size_t bin = 0; bin < screening.histogram.size(); ++bin) tally.histogram[bin] += screening.histogram[bin];
    tally.sumUlps += sumOf(screening.ulps);
    tally.moments.add({sumOf(screening.histogram) + share.besideScreened, sumOf(screening.errors),
                       sumOf(screening.errorSquares), sumOf(screening.truthSquares), sumOf(screening.products),
                       sumOf(screening.boundSquares)});
  }

  template <class T>
  static Sample<T> sampleAt(std::span<const Operand> in, int64_t index) {
    return {*in[0].at<T>(index), *in[1].at<T>(index), *in[2].at<T>(index), in.size() > 3 ? *in[3].at<T>(index) : 0};
  }

  /// Whether the reference's own error is small beside the budget.
  template <class T>
  [[nodiscard]] bool isVouchedFor(const Sample<T>& sample) const {
    const T doubt = sample.bound * static_cast<T>(output_.shrink);
    if (!std::isfinite(doubt) || !std::isfinite(sample.truth)) return std::isfinite(doubt);
    return doubt <= least_.at(sample.truth, sample.bound) / 16 ||
           doubt <= Reference::tolerance * ulpAt(candidate_.storage, static_cast<double>(sample.truth));
  }

  template <class T>
  void audit(Share& share, std::span<const Operand> in, int64_t first, int64_t count, bool screens) const {
    // Where the budget is a fair share of the bound, the reference's own error is small beside it for every element.
    const bool isSharp = output_.shrink <= least_.perBound / 16;
    if (Gaps gaps = share.audit->freshGaps(); screens && formatOf(candidate_.storage).specials != Specials::Scale &&
                                              findGaps_(gaps, share.screening, isSharp, in.data(), first, count))
      return share.audit->add(gaps);
    for (int64_t index = first; index < first + count; ++index) {
      const Sample<T> sample = sampleAt<T>(in, index);
      if (isVouchedFor(sample)) share.audit->add(static_cast<double>(sample.got), static_cast<double>(sample.truth));
    }
  }

  template <class T>
  void observeAs(const Tile& tile, const Access& elements, std::span<const Operand> in) {
    Share& share = shares_.local();

    const auto examine = [&](int64_t index) {
      const Sample<T> sample = sampleAt<T>(in, index);
      const auto locate = [&] { return tile.offsetOf(elements, index); };
      if (isVouchedFor(sample)) return record<T>(share, sample, sample.bound * static_cast<T>(output_.shrink), locate);
      if (share.pending.size() == share.pending.capacity()) checkMemory(2 * sizeof(Pending) * share.pending.size());
      share.pending.emplace_back(locate(), static_cast<double>(sample.got));
    };

    const bool screens = std::is_same_v<T, double> && candidate_.storage != DType::F64;
    std::array<int32_t, screenedAtOnce> rest;
    tile.forEachRun([&](int64_t first, int64_t count) {
      if (share.audit) audit<T>(share, in, first, count, screens);
      for (int64_t done = 0; screens && done < count; done += screenedAtOnce) {
        share.screening.cutoff = share.ranking.cutoff();
        const int64_t found =
            screen_(share.screening, in.data(), first + done, std::min(screenedAtOnce, count - done), rest.data());
        std::for_each_n(rest.begin(), found, examine);
      }
      for (int64_t index = first; !screens && index < first + count; ++index) examine(index);
    });
  }

  /// `doubt` is the reference's own error.
  template <class T, class Locate>
  void record(Share& share, const Sample<T>& sample, T doubt, Locate locate) {
    const auto [got, truth, bound, floor] = sample;
    const T slack = least_.at(truth, bound);
    const bool finite = std::isfinite(got) && std::isfinite(truth) && !isClamped(got, truth, candidate_.storage);
    double excess = infinity;
    if (finite) {
      const T ulp = ulpAt(candidate_.storage, static_cast<double>(truth));
      const T error = got - truth;
      const Finding finding{-1, static_cast<double>(got), static_cast<double>(truth), ulpsIn(error, ulp),
                            static_cast<double>(slack / ulp) + 0.5};
      const bool blurred = keep_ && doubt > shownDigits * std::abs(truth) && doubt > Reference::tolerance * ulp;
      share.ranking.add({finding, static_cast<double>(doubt / ulp), bound, blurred}, locate);
      addToMoments(share, error, truth, bound);
      if (finding.ulps < finding.budgetUlps) return;
      excess = finding.ulps / finding.budgetUlps;
      const T coarse = ulp / 2 + std::min<T>(slack * coarseness_, capShare * std::abs(truth));
      const bool isExcused = (coarseness_ > 1 && std::abs(error) <= coarse) || std::abs(error) <= ulp / 2 + floor;
      if (excess > 1 && isExcused) return raiseDoubt(share, locate(), excess, static_cast<uint8_t>(Verdict::Imprecise));
    }
    if (!isWithin(got, truth, slack, candidate_.storage)) return raiseDoubt(share, locate(), excess);
    share.overflows += !finite && std::isfinite(truth) ? 1 : 0;
  }

  /// Sums in `long double` are slow, so they are kept for values whose squares an f64 cannot hold.
  template <class T>
  void addToMoments(Share& share, T error, T truth, T bound) const {
    const auto nearest = static_cast<double>(truth);
    const auto most = static_cast<double>(bound);
    const auto off = static_cast<double>(error);
    if (const double size = std::abs(nearest) + most + std::abs(off); !(size < 1e100) || (size < 1e-100 && size > 0)) {
      const long double wide = truth;
      return share.moments.add({1, error, 1.0L * error * error, wide * wide, error * wide, 1.0L * bound * bound});
    }
    Screening& sums = share.screening;
    ++share.besideScreened;
    sums.errors[0] += off;
    sums.errorSquares[0] += off * off;
    sums.truthSquares[0] += nearest * nearest;
    sums.products[0] += off * nearest;
    sums.boundSquares[0] += most * most;
  }

  void raiseDoubt(Share& share, int64_t element, double excess, uint8_t grade = Tally::unexamined) {
    std::call_once(gradesMade_, [&] {
      grades_ = Tensor(DType::Bool, output_.value->shape);
      std::memset(grades_.storage(), 0, grades_.storageBytes());
    });
    grades_.storage()[element] = std::byte{grade};
    share.farthest = std::max(share.farthest, {excess, -element});
  }

  Refinements settlePending(Share& total, const Truth* kept, const std::stop_token& stop) {
    checkMemory(4 * sizeof(Refinements::value_type) * total.pending.size());  // each is in so many lists on the way
    std::ranges::sort(total.pending, {}, &Pending::first);
    std::vector<int64_t> elements;
    for (const auto& entry : total.pending) elements.push_back(entry.first);
    Refinements refinements;
    for (Reference::Element& truth : reference_.refine(candidate_.output, elements, stop)) {
      const int64_t element = total.pending[refinements.size()].first;
      const double got = total.pending[refinements.size()].second;
      // Where the steps give no bound, that of a single step stands in.
      if (!std::isfinite(truth.bound))
        truth.bound =
            std::isfinite(truth.value) ? 4 * formatOf(reference_.working()).unitRoundoff() * std::abs(truth.value) : 0;
      refinements.emplace_back(element, truth);
      record<long double>(total, {got, truth.value, truth.bound}, 0, [&] { return element; });
      if (!truth.certified && !std::isfinite(truth.value)) raiseDoubt(total, element, infinity);
      if (total.audit) total.audit->add(got, static_cast<double>(truth.value));
      if (kept == nullptr) continue;
      kept->value.set(element, static_cast<double>(truth.value));
      kept->bound.set(element, static_cast<double>(truth.bound));
    }
    return refinements;
  }

  const Reference& reference_;
  const Candidate& candidate_;
  const Reference::Output& output_;
  LeastBudget least_;
  double coarseness_;
  bool keep_;
  Screen screen_ = chunkKernels().screen;
  GapFinder findGaps_ = chunkKernels().findGaps;
  std::once_flag gradesMade_;
  Tensor grades_;
  tbb::enumerable_thread_specific<Share> shares_{[this] { return freshShare(); }};
};

Wanted observation(const Reference::Output& output, Exprs operands, Observer* observer, const Expr& floor = {}) {
  const DType wide = output.value->dtype;
  operands.insert(operands.end(), {output.value, output.bound});
  if (floor) operands.push_back(cast(floor, wide));
  return {makeNode(Primitive::Observe, wide, output.value->shape, operands, observer), wide};
}

void addTruths(std::vector<Wanted>& wanted, const Reference& reference) {
  for (const Reference::Output& output : reference.outputs())
    wanted.insert(wanted.end(), {{output.value, DType::F64}, {output.bound, reference.working()}});
}

}  // namespace

void checkMemoryForFirstLook(const Reference& reference, bool keep) {
  std::vector<Wanted> wanted;
  for (const Reference::Output& output : reference.outputs()) wanted.push_back(observation(output, {}, nullptr));
  if (keep) addTruths(wanted, reference);
  checkMemoryFor(wanted);
}

std::vector<Tally> takeFirstLook(Setting& setting, const std::vector<Candidate>& candidates, bool keep,
                                 const std::stop_token& stop) {
  const auto& outputs = setting.reference.outputs();
  std::deque<Sifter> sifters;
  std::vector<Wanted> wanted;
  for (const Candidate& candidate : candidates) {
    const Reference::Output& output = outputs[candidate.output];
    const Expr got = input(candidate.got.reshaped(output.value->shape), output.value->dtype);
    // Libraries lose the tails of elementwise ops throughout a tensor, and the floor spares a closer look at each part.
    const bool takesFloor = !candidate.own && setting.problem.op->axes == AxisUse::None;
    wanted.push_back(observation(output, {got}, &sifters.emplace_back(setting, candidate, keep),
                                 takesFloor ? floorOf(setting, candidate) : Expr()));
  }
  if (keep) addTruths(wanted, setting.reference);
  setting.truths.clear();
  const std::vector<Tensor> results = evaluate(wanted, stop);

  for (size_t index = candidates.size(); index < results.size(); index += 2) {
    const Shape& shape = outputs[setting.truths.size()].shape;
    setting.truths.push_back({results[index].reshaped(shape), results[index + 1].reshaped(shape)});
  }
  std::vector<Tally> tallies;
  for (const Candidate& candidate : candidates)
    tallies.push_back(sifters[tallies.size()].finish(keep ? &setting.truths[candidate.output] : nullptr, stop));
  return tallies;
}

}  // namespace ulp
