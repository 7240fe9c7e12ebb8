#pragma once

#include "engine/tensor/dtype.hpp"

// The one definition of an element's error, and of what it means to be within a budget.

namespace ulp {

template <class T>
double ulpsIn(T error, T ulp) {
  // Against a true 0, an ordinary f64 is more ULPs off than an f64 can count.
  return std::min(std::numeric_limits<double>::max(), static_cast<double>(std::abs(error) / ulp));
}

/// Whether `got` is the finite value that `storage` gives for a true one outside its range.
template <class T>
bool isClamped(T got, T truth, DType storage) {
  const Format& format = formatOf(storage);
  if (format.specials != Specials::None && format.specials != Specials::Scale) return false;
  const bool isInside =
      format.specials == Specials::None ? std::abs(truth) <= format.largest : truth >= format.smallestNormal();
  return !isInside && got == roundTo(storage, static_cast<double>(truth));
}

/// How many ULPs of `storage` lie between `got` and `truth`. An infinity or NaN is 0 off if it is the correctly rounded
/// truth, and otherwise infinitely far; so is a finite value where the truth is not.
template <class T>
double ulpsOff(T got, T truth, DType storage) {
  const auto nearest = static_cast<double>(truth);
  if (!std::isfinite(got)) return sameValue(got, roundTo(storage, nearest)) ? 0 : infinity;
  if (isClamped(got, truth, storage)) return 0;
  if (!std::isfinite(truth)) return infinity;
  return ulpsIn<T>(got - truth, ulpAt(storage, nearest));
}

/// Whether `got` is the farther from zero of two values that tie, where a store takes the other, even one.
template <class T>
bool breaksTieOutward(T got, T truth, DType storage) {
  const auto nearest = static_cast<double>(truth);
  return std::abs(got) - std::abs(truth) == static_cast<T>(ulpAt(storage, nearest)) / 2 &&
         got != roundTo(storage, nearest);
}

/// Whether storing a value within `slack` of `truth` could have given `got`.
template <class T>
bool isWithin(T got, T truth, T slack, DType storage) {
  const auto nearest = static_cast<double>(truth);
  if (isClamped(got, truth, storage)) return true;
  if (slack == 0 && breaksTieOutward(got, truth, storage)) return false;
  if (std::isfinite(got)) return std::abs(got - truth) <= static_cast<T>(ulpAt(storage, nearest)) / 2 + slack;
  const auto farthest = static_cast<double>(truth + std::copysign(slack, got));
  return sameValue(got, roundTo(storage, nearest)) ||
         (std::isfinite(slack) && sameValue(got, roundTo(storage, farthest)));
}

/// Bin 0 holds errors up to half an ULP, bin k those up to 2^(k - 1), and the last all larger ones.
using Histogram = std::array<int64_t, 26>;

inline size_t binOf(double ulps) {
  const int64_t octave = ((std::bit_cast<int64_t>(ulps) - 1) >> 52) - 1021;
  return static_cast<size_t>(std::clamp<int64_t>(octave, 0, std::tuple_size_v<Histogram> - 1));
}

inline void addTo(Histogram& total, const Histogram& part) {
  std::ranges::transform(total, part, total.begin(), std::plus());
}

/// "0.53", "1,204", "2.1e+09".
std::string formatUlps(double ulps);

/// The largest of some errors in ULPs. It is a range where slices were too long for the reference to settle it.
struct LargestError {
  double ulps = 0;  ///< at least
  double atMost = 0;

  [[nodiscard]] bool isSettled() const { return !(atMost > ulps); }
  [[nodiscard]] LargestError with(const LargestError& other) const {
    return {std::max(ulps, other.ulps), std::max(atMost, other.atMost)};
  }
  /// "0.53", or "3.10 to 3.62".
  [[nodiscard]] std::string text() const;
};

/// Sums over the elements where both sides are finite. An error is what was got less the true value.
struct Moments {
  long double count = 0;
  long double errors = 0;
  long double errorSquares = 0;
  long double truthSquares = 0;
  long double products = 0;  ///< of error and true value
  long double boundSquares = 0;

  void add(const Moments& other);

  [[nodiscard]] double relativeRms() const;
  [[nodiscard]] double sqnrDb() const;
  [[nodiscard]] double cosine() const;
};

class Tensor;
Moments momentsBetween(const Tensor& got, const Tensor& truth);

}  // namespace ulp
