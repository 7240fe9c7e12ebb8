#pragma once

#include <bit>

#include "engine/judge/closeness.hpp"
#include "engine/reference/reference.hpp"

namespace ulp {

/// From best to worst. docs/errors.md defines each.
enum class Verdict : uint8_t { Rounding, Imprecise, Convention, Wrong };
inline constexpr Names<Verdict, 4> verdictNames{"verdict", {"rounding", "imprecise", "convention", "wrong"}};

inline constexpr size_t worstKept = 32;

struct Finding {
  int64_t element = -1;
  double got = 0;
  double truth = 0;
  double ulps = 0;
  double budgetUlps = 0;  ///< what it was allowed
};

/// Bin 0 holds errors up to half an ULP, bin k those up to 2^(k - 1), and the last all larger ones.
using Histogram = std::array<int64_t, 26>;

inline size_t binOf(double ulps) {
  const int64_t octave = ((std::bit_cast<int64_t>(ulps) - 1) >> 52) - 1021;
  return static_cast<size_t>(std::clamp<int64_t>(octave, 0, std::tuple_size_v<Histogram> - 1));
}

inline void addTo(Histogram& total, const Histogram& part) {
  std::ranges::transform(total, part, total.begin(), std::plus());
}

/// One output of one run against the reference.
struct Tally {
  Verdict verdict = Verdict::Rounding;
  Finding culprit;             ///< the element that most deserves the verdict
  std::vector<Finding> worst;  ///< by error, among elements where both sides are finite
  Histogram histogram{};
  double sumUlps = 0;
  double ceilingUlps = 0;  ///< what the largest error may be, where slices were too long to settle it
  int64_t offenders = 0;   ///< elements with the culprit's verdict
  int64_t uncertified = 0;
  std::optional<Audit> audit;  ///< of an outside output

  [[nodiscard]] double maxUlps() const { return worst.empty() ? 0 : worst[0].ulps; }
  [[nodiscard]] double meanUlps() const;
};

struct Candidate {
  size_t output;
  Tensor got;
  DType storage;         ///< whose ULPs count
  DType narrowest;       ///< of the dtypes that it was computed in
  bool outside = false;  ///< made elsewhere, in steps that we cannot see
};

/// One output of the reference: its value in f64, and its budget in the default compute dtype.
struct Truth {
  Tensor value;
  Tensor budget;
};

struct Judgement {
  std::vector<Tally> tallies;
  std::vector<Truth> truths;
};

/// Streams the reference past the candidates, tile by tile. Stores it only if asked to `keep` it.
Judgement judge(const Reference& reference, const std::vector<Candidate>& candidates, bool keep,
                const std::stop_token& stop);

}  // namespace ulp
