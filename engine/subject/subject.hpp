#pragma once

#include <set>

#include "engine/experiment/run.hpp"
#include "engine/reference/reference.hpp"

namespace ulp {

/// What a user's kernel did that is wrong whatever its values are.
struct Misconduct {
  enum class Kind : uint8_t { Crash, Hang, Garbage, StrayWrite, ChangedInput, Unwritten, Unsteady };
  Kind kind;
  std::string text;  ///< a sentence
};

/// The problems that a subject can be given.
struct Remit {
  std::optional<std::set<std::string>> inputs;  ///< if it needs just these, dy among them
  int64_t longest = maxElements;                ///< slice
  bool takesThreads = true;                     ///< it may be run on several at once
};

/// What a subject gave for a problem.
struct Answer {
  std::vector<Tensor> outputs;             ///< y, then the gradients; null for those that it does not give
  Arithmetic arithmetic;                   ///< settled
  std::shared_ptr<const Program> program;  ///< its steps, if they can be seen
  std::string device;
  std::optional<int64_t> uncertified;  ///< set if the outputs are the true values, which need no judging
  double computeMs = 0;
  double transferMs = 0;
  std::map<size_t, Shape> misshapen;  ///< by output, the shapes of those that are null since they came in a wrong one
  std::optional<Misconduct> misconduct;

  /// An output from a file, whose shape should be `wanted`.
  void take(size_t output, const Tensor& got, const Shape& wanted);
};

/// Whatever gives outputs for a problem.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  /// `reference` says which outputs there are. Asked again about the same problem, a subject computes afresh but may
  /// keep what it prepared. Throws an Error if it cannot answer.
  virtual Answer run(const Problem& problem, const Reference& reference, const std::stop_token& stop) = 0;

  /// Whether it can answer for other inputs than the experiment's, as a sweep needs.
  [[nodiscard]] virtual bool followsInputs() const { return true; }

  [[nodiscard]] virtual Remit remit() const { return {}; }
};

std::unique_ptr<Subject> subjectOf(const Run& run);

}  // namespace ulp
