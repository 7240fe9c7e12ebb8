#pragma once

#include "engine/diagnose/suspects.hpp"
#include "engine/judge/part.hpp"
#include "engine/judge/result.hpp"

namespace ulp {

/// How well a suspect's replay fits an output.
struct Fit {
  std::optional<Match::Evidence> evidence;  ///< none if it does not fit
  double share = 0;
  double distance = infinity;  ///< the mean logarithm of the ULPs between the two; for a likeness, that of their sizes
};

/// The slices around the culprit of one output, on which suspects are replayed.
class Lineup {
 public:
  Lineup(const RunResult& result, size_t output, std::stop_token stop);

  /// What a quick look at the culprit alone says of a suspect.
  enum class Glance : uint8_t { NoEffect, RuledOut, MayFit };

  [[nodiscard]] Glance glanceAt(const Suspect& suspect) const;
  [[nodiscard]] Fit fitOf(const Suspect& suspect) const;
  /// Of the true values times the best constant, which a fault must do better than.
  [[nodiscard]] Fit fitOfMultiple() const;
  /// For an output that is right: whether the suspect would have spoilt it.
  [[nodiscard]] bool refutes(const Suspect& suspect) const;
  /// Whether long matrix products lie behind even these few elements.
  [[nodiscard]] bool isCostly() const { return isCostly_; }
  /// With the size of its fault that fits best.
  [[nodiscard]] Suspect fitted(const Suspect& suspect) const;
  /// Whether the runs would give clearly different values, if the step `change` altered the input first.
  [[nodiscard]] bool tellsApart(const std::string& change, const Run& first, const Run& second) const;

 private:
  /// Slice by slice. It is empty if the run does not fit the problem.
  [[nodiscard]] Numbers replayed(const Run& run, std::optional<DType> storedAs, const Box& box) const;
  [[nodiscard]] DType keptAs(const Suspect& suspect) const;
  [[nodiscard]] Numbers bySlice(const Tensor& part) const;
  [[nodiscard]] bool isOff(double value, size_t index) const;
  [[nodiscard]] bool reproduces(double value, size_t index) const;
  [[nodiscard]] Fit compared(const Numbers& replay, const Suspect& suspect) const;
  [[nodiscard]] bool isMuchCloser(const Numbers& near, const Numbers& far) const;
  [[nodiscard]] bool isMereNoise(const Numbers& replay, const std::array<Numbers, 2>& errors) const;
  [[nodiscard]] Fit likeness(const Numbers& replay, std::optional<DType> accumulator, double share) const;

  const Problem& problem_;
  std::stop_token stop_;
  size_t output_;
  bool isConvention_;
  DType inputs_;  ///< the dtypes that they and the output are stored in
  DType storage_;
  Shape shape_;
  Axes axes_;
  Box box_;
  int64_t length_;
  Numbers got_;
  Numbers truth_;
  Numbers allowed_;
  Box atCulprit_;
  bool isCostly_ = false;
  size_t culprit_ = 0;  ///< among the numbers above
};

}  // namespace ulp
