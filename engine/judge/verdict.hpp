#pragma once

#include "engine/judge/closeness.hpp"
#include "engine/judge/measure.hpp"
#include "engine/reference/reference.hpp"

// What goes into the judge, and what comes out.

namespace ulp {

/// From best to worst. docs/errors.md defines each.
enum class Verdict : uint8_t { Rounding, Imprecise, Convention, Wrong };
inline constexpr Names<Verdict, 4> verdictNames{"verdict", {"rounding", "imprecise", "convention", "wrong"}};

/// One output of the reference: its value in f64, and its bound.
struct Truth {
  Tensor value;
  Tensor bound;
};

/// Everything that the runs of one storage dtype share.
struct Setting {
  Problem problem;
  Reference reference;
  std::vector<Truth> truths;           ///< by output, if they were kept
  std::optional<Problem> unquantized;  ///< if any input was quantised
};

/// Another function than the op, which kernels are known to compute by mistake.
struct Rival {
  size_t number;                  ///< by which whoever named it knows it
  bool isFitted;                  ///< its fault may be of any small size
  std::function<Expr()> compile;  ///< throws an Error if it does not fit the problem
};

/// The rival that an output computes.
struct RivalFound {
  size_t number;
  double multiple;  ///< of its fault's size; 1 unless that was fitted
};

/// One output to judge.
struct Candidate {
  size_t output;
  Tensor got;
  DType storage;                               ///< whose ULPs count
  Arithmetic declared;                         ///< that sound kernels are taken to use; settled
  std::optional<Arithmetic> own;               ///< that it was really computed in, if we computed it
  std::function<std::vector<Rival>()> rivals;  ///< asked only if the output is in doubt
};

struct Finding {
  int64_t element = -1;
  double got = 0;
  double truth = 0;
  double ulps = 0;
  double budgetUlps = 0;  ///< what it was allowed; of an element that raised no doubt, at least this
};

/// A test of many errors together that an output failed. It fails if the sum of weight * (got - centre), or for `Size`
/// the root of the sum of their squares, is over `limit`.
struct WholeTest {
  enum class Kind : uint8_t { Size, Lean, Slope, Rival };

  Kind kind;
  double figure;  ///< times a sound kernel's errors; the mean error; the relative error; nothing
  double limit;
  bool ofOneSlice = false;
  Box box;
  std::vector<double> weights;
  std::vector<double> centres;
};

/// Elements whose true value took more than the reference's usual arithmetic, by rising number.
using Refinements = std::vector<std::pair<int64_t, Reference::Element>>;

inline constexpr size_t worstKept = 32;

/// One output of one run against the reference.
struct Tally {
  /// In `grades`, an element that may be over its budget, and was not looked into as the output was wrong already.
  static constexpr uint8_t unexamined = 4;
  /// Settling every element of a large output would take far longer than its verdict does.
  enum class Count : uint8_t { Exact, AtLeast, AtMost };

  Verdict verdict = Verdict::Rounding;
  Finding culprit;        ///< the element that most deserves the verdict
  int64_t offenders = 0;  ///< elements with that verdict
  Count count = Count::Exact;
  Tensor grades;                        ///< a byte for each element's own verdict; null if none raised a doubt
  std::vector<std::string> shortcuts;   ///< that explain errors over the budget
  std::optional<WholeTest> failedTest;  ///< if the verdict rests on one, and not on any element
  std::optional<RivalFound> rival;      ///< that it then computes

  std::vector<Finding> worst;  ///< by error, among elements where both sides are finite
  LargestError largest;
  Histogram histogram{};
  double sumUlps = 0;
  double sumDoubt = 0;  ///< how far off that sum may be
  Moments moments;
  std::optional<Moments> sinceQuantizing;  ///< against the true value on the inputs as they were before
  int64_t overflows = 0;                   ///< finite true values that were rightly stored as an infinity or NaN
  int64_t uncertified = 0;
  Refinements refinements;
  std::optional<Audit> audit;  ///< of an output made elsewhere

  /// "3", or "at least 3".
  [[nodiscard]] std::string offendersText() const {
    return std::array{"", "at least ", "at most "}[static_cast<size_t>(count)] + withThousands(offenders);
  }
  [[nodiscard]] double maxUlps() const { return largest.ulps; }
  [[nodiscard]] double meanUlps() const { return sumUlps / std::max(static_cast<double>(moments.count), 1.0); }
  [[nodiscard]] double meanDoubt() const { return sumDoubt / std::max(static_cast<double>(moments.count), 1.0); }
};

}  // namespace ulp
