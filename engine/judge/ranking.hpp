#pragma once

#include "engine/judge/verdict.hpp"

namespace ulp {

/// Finds the largest errors, although each is known only to within the reference's own error, its doubt.
class Ranking {
 public:
  struct Entry {
    Finding finding;
    double doubt;  ///< in ULPs
    long double bound;
    bool blurred;  ///< a map would show wrong digits of its true value

    [[nodiscard]] double least() const { return std::max(finding.ulps - doubt, 0.0); }
    [[nodiscard]] double most() const { return finding.ulps + doubt; }
  };

  /// An error up to this, if it has no doubt, need only be counted.
  [[nodiscard]] double cutoff() const { return cutoff_; }

  /// `locate` gives the element's number, which is slow to find and seldom needed.
  template <class Locate>
  void add(Entry entry, Locate locate) {
    if (isSharp(entry)) entry.doubt = 0;
    const bool contends = entry.least() > cutoff_ || entry.most() > std::max(cutoff_, droppedMost_);
    if (!contends && !(entry.blurred && droppedMost_ == 0)) return count(entry);
    entry.finding.element = locate();
    entries_.push_back(entry);
    if (entries_.size() >= trimAt_) trim();
  }

  void add(const Ranking& other);

  /// Sharpens the entries that may be the largest, as far as that is quick, and enters all errors in `tally`.
  /// `truth` is null, or takes the sharper values.
  void settle(const Reference& reference, const Candidate& candidate, const Truth* truth, Tally& tally,
              const std::stop_token& stop);

 private:
  static constexpr double fourDigits = 1e-4;

  /// Good to 0.01 ULP, or to four digits.
  static bool isSharp(const Entry& entry) {
    return !entry.blurred && entry.doubt <= std::max(Reference::tolerance, fourDigits * entry.finding.ulps);
  }

  void count(const Entry& entry) {
    ++histogram_[binOf(entry.finding.ulps)];
    sumUlps_ += entry.finding.ulps;
    sumDoubt_ += entry.doubt;
  }
  void trim();

  std::vector<Entry> entries_;  // not yet counted
  size_t trimAt_ = 2 * worstKept;
  double cutoff_ = -1;
  double droppedMost_ = 0;  // of contenders for which there was no room
  Histogram histogram_{};
  double sumUlps_ = 0;
  double sumDoubt_ = 0;
};

}  // namespace ulp
