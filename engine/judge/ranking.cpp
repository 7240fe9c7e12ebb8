#include "engine/judge/ranking.hpp"

namespace ulp {
namespace {

constexpr size_t mostContenders = 1024;
constexpr int64_t refinedTerms = 1 << 17;  // about a quarter of a second in MPFR
constexpr double sameError = 0.001;        // in ULPs; without it, equal errors would all be ranked in turn

auto byLeast(const Ranking::Entry& entry) { return std::pair(-entry.least(), entry.finding.element); }
auto byMost(const Ranking::Entry& entry) { return std::pair(-entry.most(), entry.finding.element); }

}  // namespace

void Ranking::trim() {
  if (entries_.size() <= worstKept) return;
  const auto others = entries_.begin() + worstKept;
  std::ranges::nth_element(entries_, others - 1, {}, byLeast);
  cutoff_ = others[-1].least() * (1 + 1e-12) + sameError;
  auto end = std::partition(others, entries_.end(),
                            [&](const Entry& entry) { return entry.blurred || entry.most() > cutoff_; });
  if (std::cmp_greater(end - others, mostContenders)) {
    std::ranges::nth_element(others, others + mostContenders, end, {}, byMost);
    end = others + mostContenders;
    droppedMost_ = std::max(droppedMost_, end->most());
  }
  std::for_each(end, entries_.end(), [&](const Entry& entry) { count(entry); });
  entries_.erase(end, entries_.end());
  trimAt_ = 2 * entries_.size();
}

void Ranking::add(const Ranking& other) {
  entries_.insert(entries_.end(), other.entries_.begin(), other.entries_.end());
  droppedMost_ = std::max(droppedMost_, other.droppedMost_);
  addTo(histogram_, other.histogram_);
  sumUlps_ += other.sumUlps_;
  sumDoubt_ += other.sumDoubt_;
}

void Ranking::settle(const Reference& reference, const Candidate& candidate, const Truth* truth, Tally& tally,
                     const std::stop_token& stop) {
  trim();
  double surest = 0;
  for (const Entry& entry : entries_) surest = std::max(surest, entry.least());
  std::ranges::sort(entries_, {}, byMost);
  std::vector<Entry*> contenders;
  std::vector<int64_t> elements;
  std::vector<Reference::Hint> hints;
  int64_t affordable = -1;
  for (Entry& entry : entries_) {
    if (entry.doubt == 0 || (entry.most() <= surest && !entry.blurred)) continue;
    if (affordable < 0) affordable = refinedTerms / reference.termsOf(candidate.output, entry.finding.element);
    if (std::ssize(elements) == affordable) break;
    contenders.push_back(&entry);
    elements.push_back(entry.finding.element);
    const double sharp = entry.blurred ? 0 : fourDigits / 2 * entry.least();
    hints.push_back({entry.bound, sharp * ulpAt(candidate.storage, entry.finding.truth)});
  }
  const auto refined = reference.refine(candidate.output, elements, stop, hints);
  for (size_t index = 0; index < refined.size(); ++index) {
    if (!refined[index].certified) continue;
    Finding& finding = contenders[index]->finding;
    finding.truth = static_cast<double>(refined[index].value);
    finding.ulps = ulpsOff<long double>(finding.got, refined[index].value, candidate.storage);
    contenders[index]->doubt = 0;
    if (truth != nullptr) truth->value.set(finding.element, finding.truth);
  }

  std::ranges::sort(entries_, {}, byLeast);
  tally.largest = {0, droppedMost_};
  for (const Entry& entry : entries_) {
    count(entry);
    tally.largest = tally.largest.with({entry.least(), entry.most()});
    if (tally.worst.size() < worstKept) tally.worst.push_back(entry.finding);
  }
  if (tally.largest.atMost <= tally.largest.ulps + Reference::tolerance) tally.largest.atMost = tally.largest.ulps;
  addTo(tally.histogram, histogram_);
  tally.sumUlps += sumUlps_;
  tally.sumDoubt = sumDoubt_;
}

}  // namespace ulp
