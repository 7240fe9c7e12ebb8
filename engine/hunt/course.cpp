#include "engine/hunt/course.hpp"

#include <cmath>

namespace ulp {
namespace {

using Twist = HuntCase::Twist;

constexpr int64_t mostElements = 1 << 18;  // of a case, unless one slice has more
constexpr int64_t shortLength = 1025;
constexpr int64_t fewRows = 8;
constexpr double usualScales = 1e4;
constexpr double usualOffset = 1000;
constexpr double room = 8;  // in scales, that a normal value may lie from its offset
constexpr std::array patterns{Pattern::Normal,   Pattern::Uniform, Pattern::Ramp,
                              Pattern::Constant, Pattern::Spike,   Pattern::Random};
constexpr std::array masks{Pattern::Causal, Pattern::Padding, Pattern::Random, Pattern::Constant};
constexpr std::array views{HuntCase::Order::Transposed, HuntCase::Order::SpacedRows, HuntCase::Order::EverySecond};
constexpr int parts = 8;

}  // namespace

const std::vector<int64_t>& ladder() {
  static const std::vector<int64_t> lengths = [] {
    std::vector<int64_t> all{1, 6, 12, 24, 48, 96, 100, 384, 768, 1000, 3000, 32000, 50257, 128256};
    for (int64_t power = 4; power <= 1 << 16; power *= 2) all.append_range(std::array{power - 1, power, power + 1});
    all.push_back(2);
    std::ranges::sort(all);
    return all;
  }();
  return lengths;
}

Course::Course(const Quarry& quarry, Reach reach, uint64_t seed)
    : quarry_(quarry),
      reach_(reach),
      random_(seed),
      twists_{Twist::LargestFirst, Twist::LargestLast, Twist::LowestLast, Twist::Zeros} {
  if (quarry.experiment.op->meetsMinusInfinity || reach == Reach::Extreme)
    twists_.append_range(std::array{Twist::MinusInfinityFirst, Twist::MinusInfinityLast});
  if (reach == Reach::Extreme)
    twists_.append_range(std::array{Twist::Nan, Twist::Infinity, Twist::LargestFinite, Twist::Subnormals});
  planTour();
}

void Course::planTour() {
  const HuntCase mild{.length = 70, .rows = 3, .width = 5};
  const auto add = [&](auto HuntCase::* part, auto value) { tour_.emplace_back(mild).*part = value; };
  for (const int64_t length : ladder()) {
    if (length <= shortLength) add(&HuntCase::length, length);
  }
  for (const int64_t rows : {1, 2, 5, 17, 33, 129}) add(&HuntCase::rows, rows);
  for (const int64_t width : {1, 8, 17, 33, 64}) add(&HuntCase::width, width);
  add(&HuntCase::hasOptional, true);
  for (const Pattern mask : masks) {
    add(&HuntCase::mask, mask);
    tour_.back().hasOptional = true;
  }
  for (const HuntCase::Order order : views) {
    if (quarry_.takesViews) add(&HuntCase::order, order);
  }
  for (const Pattern pattern : patterns) add(&HuntCase::pattern, pattern);
  for (const Twist twist : twists_) add(&HuntCase::twist, twist);
  for (const double size : {10.0, 100.0, 1000.0, usualScales}) {
    for (const double scale : {size, 1 / size}) add(&HuntCase::scale, scale);
    for (const double sign : {1, -1}) add(&HuntCase::offset, sign * std::min(1.5 * size, usualOffset));
  }
  for (const int64_t length : ladder()) {
    if (length > shortLength) add(&HuntCase::length, length);
  }
  tour_.push_back({.length = 65, .rows = 1025});  // more elements than 16 bits can count
}

/// By hand, as the standard's distributions differ between libraries.
double Course::uniform() { return std::ldexp(static_cast<double>(random_() >> 11U), -53); }

/// From 1, with each octave as likely as the next.
int64_t Course::upTo(int64_t most) { return static_cast<int64_t>(std::pow(most + 1, uniform())); }

void Course::redrawOnePart(HuntCase& one, int part) {
  const auto pick = [&](const auto& list) { return list[random_() % list.size()]; };
  const Format& format = formatOf(quarry_.storage());
  const bool isExtreme = reach_ == Reach::Extreme;
  const double luck = uniform();
  switch (part) {
    case 0: one.length = luck < 0.8 ? upTo(300) : (luck < 0.98 ? upTo(5000) : pick(ladder())); break;
    case 1: one.rows = upTo(luck < 0.9 ? fewRows : 300); break;
    case 2: one.width = upTo(luck < 0.8 ? 16 : 130); break;
    case 3: one.pattern = luck < 0.5 ? Pattern::Normal : pick(patterns); break;
    case 4:
      one.scale = luck < 0.3 ? 1
                             : (isExtreme ? std::pow(format.largest, 2 * uniform() - 1)
                                          : std::pow(usualScales, 2 * uniform() - 1));
      break;
    case 5:
      one.offset =
          luck < 0.5 ? 0 : (luck < 0.75 ? 1 : -1) * std::pow(isExtreme ? format.largest : usualOffset, uniform());
      break;
    case 6: one.twist = luck < 0.6 ? Twist::None : pick(twists_); break;
    default: one.mask = pick(masks); one.hasOptional = luck < 0.5;
  }
}

HuntCase Course::drawn() {
  if (promising_ && uniform() < 0.25) {
    HuntCase one = *promising_;
    one.length = std::min(one.length, shortLength);
    one.rows = std::min(one.rows, fewRows);
    redrawOnePart(one, static_cast<int>(random_() % parts));
    return one;
  }
  HuntCase one;
  for (int part = 0; part < parts; ++part) redrawOnePart(one, part);
  if (quarry_.takesViews && uniform() < 0.2) one.order = views.at(random_() % views.size());
  return one;
}

/// Within what the subject takes, the dtype holds and a moment allows; and in numbers that are short to write.
HuntCase Course::fitted(HuntCase one) const {
  const auto rounded = [](double value) { return *parseNumber(fmt::format("{:.2g}", value)); };
  const double largest = formatOf(quarry_.storage()).largest;
  one.length = std::min(one.length, quarry_.longest);
  one.width = quarry_.hasWidth() ? std::clamp<int64_t>(mostElements / one.length, 1, one.width) : 1;
  one.rows = std::clamp<int64_t>(mostElements / (one.length * one.width), 1, one.rows);
  one.offset = rounded(std::clamp(one.offset, -largest / 4, largest / 4));
  one.scale = rounded(std::min(one.scale, largest / 2 / room));
  if (!quarry_.hasMask()) one.mask = HuntCase().mask;
  if (one.twist != Twist::None) one.order = HuntCase().order;  // an edit makes a row-major copy
  one.hasOptional = one.hasOptional && !quarry_.optional.empty();
  return one;
}

HuntCase Course::next() {
  HuntCase one = fitted(given_ < tour_.size() ? tour_[given_] : drawn());
  one.seed = random_() % 1'000'000;
  ++given_;
  return one;
}

}  // namespace ulp
