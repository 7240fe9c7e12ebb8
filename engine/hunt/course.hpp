#pragma once

#include <random>

#include "engine/hunt/hunt_case.hpp"

namespace ulp {

/// The values that a real model meets, or all that the dtype holds.
enum class Reach : uint8_t { Usual, Extreme };
inline constexpr Names<Reach, 2> reachNames{"range", {"usual", "extreme"}};

/// Lengths around every power of two, and the sizes of vocabularies, in rising order.
const std::vector<int64_t>& ladder();

/// The order in which a hunt tries its cases: first one hardship at a time, from easy to hard, and then at random.
class Course {
 public:
  Course(const Quarry& quarry, Reach reach, uint64_t seed);

  HuntCase next();

  /// Some of the random cases will be like this one.
  void steerToward(const HuntCase& one) { promising_ = one; }

 private:
  void planTour();
  [[nodiscard]] HuntCase fitted(HuntCase one) const;
  HuntCase drawn();
  void redrawOnePart(HuntCase& one, int part);
  double uniform();
  int64_t upTo(int64_t most);

  const Quarry& quarry_;
  Reach reach_;
  std::mt19937_64 random_;
  std::vector<HuntCase::Twist> twists_;
  std::vector<HuntCase> tour_;
  size_t given_ = 0;
  std::optional<HuntCase> promising_;
};

}  // namespace ulp
