#include "engine/hunt/shrinking.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/cpu/summary.hpp"
#include "engine/hunt/course.hpp"

namespace ulp {
namespace {

using Twist = HuntCase::Twist;

constexpr int halvings = 18;
constexpr std::array<double, 4> farOffsets{200, -200, 1000, -1000};
constexpr int laterLengths = 5;  // that must fail too, before a length is called a limit
constexpr std::array twistWords{"",
                                "a far larger value first",
                                "a far larger value last",
                                "a far lower value last",
                                "a slice of zeros",
                                "a slice that starts with -inf",
                                "a slice that ends in -inf",
                                "a NaN",
                                "an infinity",
                                "the largest finite value",
                                "subnormal values"};

constexpr std::array orderWords{"", "on a transposed view", "on a view with gaps between its rows",
                                "on a view of every second element"};

template <class Part>
HuntCase with(HuntCase one, Part HuntCase::* part, std::type_identity_t<Part> value) {
  one.*part = value;
  return one;
}

void soften(HuntCase& one, const Fails& fails) {
  const auto reset = [&](auto part) {
    if (const HuntCase milder = with(one, part, HuntCase().*part); milder != one && fails(milder)) one = milder;
  };
  std::apply([&](auto... parts) { (reset(parts), ...); },
             std::tuple(&HuntCase::order, &HuntCase::hasOptional, &HuntCase::mask, &HuntCase::twist, &HuntCase::pattern,
                        &HuntCase::offset, &HuntCase::scale));
}

/// An offset is the plainest way to large values, and has an edge that can be told in one number.
void preferOffset(HuntCase& one, const Fails& fails) {
  const bool hasOutlier =
      one.twist == Twist::LargestFirst || one.twist == Twist::LargestLast || one.twist == Twist::LowestLast;
  if (!hasOutlier && one.scale <= 1) return;
  for (const double offset : farOffsets) {
    const HuntCase plain =
        with(with(with(one, &HuntCase::twist, Twist::None), &HuntCase::scale, 1), &HuntCase::offset, offset);
    if (!fails(plain)) continue;
    one = plain;
    return;
  }
}

/// Up the ladder, since a fault of tails comes and goes with the extent, and then by halves.
void shorten(HuntCase& one, int64_t HuntCase::* extent, const Fails& fails) {
  int64_t passing = 0;
  for (const int64_t rung : ladder()) {
    if (rung >= one.*extent) break;
    (fails(with(one, extent, rung)) ? one.*extent : passing) = rung;
  }
  while (passing + 1 < one.*extent) {
    const int64_t middle = std::midpoint(passing, one.*extent);
    (fails(with(one, extent, middle)) ? one.*extent : passing) = middle;
  }
}

/// The mildest value of `part` that fails, between `passing` and its own, found by halving the logarithm.
HuntCase atEdge(HuntCase one, double HuntCase::* part, double passing, const Fails& fails) {
  for (int step = 0; step < halvings; ++step) {
    const double middle = std::copysign(std::sqrt(std::abs(passing)) * std::sqrt(std::abs(one.*part)), one.*part);
    (fails(with(one, part, middle)) ? one.*part : passing) = middle;
  }
  return one;
}

std::string lengthEdge(const Quarry& quarry, const HuntCase& one, const Fails& fails) {
  const auto isLater = [&](int64_t length) { return length > one.length && length <= quarry.longest; };
  for (const int64_t length : ladder() | std::views::filter(isLater) | std::views::take(laterLengths)) {
    if (!fails(with(one, &HuntCase::length, length)))
      return fmt::format("at length {}, though not at {}", withThousands(one.length), withThousands(length));
  }
  return one.length == 1 ? "" : fmt::format("once the length passes {}", withThousands(one.length - 1));
}

std::string offsetEdge(const Quarry& quarry, const HuntCase& one, const Fails& fails) {
  HuntCase edge = atEdge(one, &HuntCase::offset, std::min(one.scale, std::abs(one.offset)) / 16, fails);
  const double largest = summarise(makeProblem(quarry.experimentFor(edge), quarry.storage()).first()).highest;
  // A range that is left shows in the largest entry, and a cancellation in the offset.
  if (one.length > 1 &&
      (one.twist != Twist::None || !fails(with(with(one, &HuntCase::pattern, Pattern::Constant), &HuntCase::scale, 0))))
    return fmt::format("once the offset {} {:.3g}", one.offset < 0 ? "is under" : "passes", edge.offset);
  return fmt::format("once the largest entry {} {:.4g}", one.offset < 0 ? "is under" : "passes", largest);
}

}  // namespace

HuntCase shrunk(HuntCase failing, const Fails& fails) {
  for (HuntCase before; std::exchange(before, failing) != failing;) {
    soften(failing, fails);
    preferOffset(failing, fails);
    for (const auto extent : {&HuntCase::rows, &HuntCase::width, &HuntCase::length}) shorten(failing, extent, fails);
  }
  return failing;
}

std::string edgeOf(const Quarry& quarry, const HuntCase& smallest, const Fails& fails) {
  std::vector<std::string> parts;
  if (smallest.offset != 0) parts.push_back(offsetEdge(quarry, smallest, fails));
  if (smallest.scale != 1)
    parts.push_back(fmt::format("once the scale {} {:.3g}", smallest.scale < 1 ? "is under" : "passes",
                                atEdge(smallest, &HuntCase::scale, 1, fails).scale));
  if (smallest.twist != Twist::None)
    parts.push_back(fmt::format("with {}", twistWords.at(static_cast<size_t>(smallest.twist))));
  if (smallest.pattern != Pattern::Normal)
    parts.push_back(fmt::format("with the pattern {}", patternNames[smallest.pattern]));
  if (smallest.order != HuntCase::Order::RowMajor)
    parts.emplace_back(orderWords.at(static_cast<size_t>(smallest.order)));
  if (smallest.hasOptional) parts.push_back("with " + joined(quarry.optional, " and "));
  if (smallest.mask != Pattern::Constant) parts.push_back(fmt::format("under a {} mask", patternNames[smallest.mask]));
  // Where the values are to blame, a few elements are needed only for there to be a difference between them.
  if (parts.empty() || smallest.length > 3) parts.push_back(lengthEdge(quarry, smallest, fails));
  if (smallest.rows > 1) parts.push_back(fmt::format("with {} rows", withThousands(smallest.rows)));
  if (smallest.width > 1) parts.push_back(fmt::format("at width {}", smallest.width));
  std::erase(parts, "");
  return joined(parts, ", ");
}

bool isAsHard(const HuntCase& other, const HuntCase& smallest) {
  const auto has = [&](auto part) { return smallest.*part == HuntCase().*part || other.*part == smallest.*part; };
  const bool valuesReach = (smallest.offset == 0 || other.offset * smallest.offset > 0) &&
                           (smallest.scale == 1 || (other.scale > 1) == (smallest.scale > 1));
  return valuesReach && other.length >= smallest.length && other.rows >= smallest.rows &&
         other.width >= smallest.width && has(&HuntCase::twist) && has(&HuntCase::pattern) && has(&HuntCase::mask) &&
         has(&HuntCase::hasOptional) && has(&HuntCase::order);
}

}  // namespace ulp
