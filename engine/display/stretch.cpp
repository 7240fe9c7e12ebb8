#include "engine/display/stretch.hpp"

#include <cmath>

namespace ulp {
namespace {

constexpr double farthest = 1e200;
constexpr double narrowest = 0x1p-49;  // of its distance from 0, which is a few steps of f64
constexpr double usualDecades = 10;

double reachOf(const Stretch& stretch) { return std::max(std::abs(stretch.low), std::abs(stretch.high)); }

/// Empty if there is none.
std::string_view flawOf(const Stretch& stretch) {
  if (!(reachOf(stretch) <= farthest) || std::isnan(stretch.high)) return "a plot reaches from -1e200 to 1e200";
  if (stretch.high - stretch.low < std::max(narrowest * reachOf(stretch), 1 / farthest))
    return "the end of the range must lie above its start";
  return stretch.logarithmic && stretch.low < 1 / farthest ? "a logarithmic axis must start above 0" : "";
}

}  // namespace

Stretch Stretch::parse(std::string_view low, std::string_view high, bool logarithmic) {
  const auto numberIn = [](std::string_view text) {
    const auto number = parseNumber(trimmed(text));
    if (!number) throw Error("'{}' is not a number", excerpt(text));
    return *number;
  };
  const Stretch stretch{numberIn(low), numberIn(high), logarithmic};
  if (!flawOf(stretch).empty()) throw Error("{}", flawOf(stretch));
  return stretch;
}

Stretch Stretch::around(const Summary& values) {
  for (const Stretch stretch :
       {Stretch{values.lowest, values.highest}, Stretch{0, 2 * values.highest}, Stretch{2 * values.lowest, 0}}) {
    if (flawOf(stretch).empty()) return stretch;
  }
  return {};
}

double Stretch::at(double share) const {
  // Logarithms would blur the few floats of a narrow stretch, where the scale hardly matters.
  const bool isWide = logarithmic && high > low * (1 + 1e-6);
  return isWide ? std::exp(std::lerp(std::log(low), std::log(high), share)) : std::lerp(low, high, share);
}

Stretch Stretch::between(double first, double last) const {
  const Stretch part{at(first), at(last), logarithmic};
  return flawOf(part).empty() ? part : *this;
}

Stretch Stretch::withScale(bool isLogarithmic) const {
  const Stretch same{low, high, isLogarithmic};
  return flawOf(same).empty() ? same : Stretch{reachOf(*this) * std::pow(10, -usualDecades), reachOf(*this), true};
}

int Stretch::digits() const {
  return std::clamp(static_cast<int>(std::log10(reachOf(*this) / (high - low))) + 3, 3, 17);
}

}  // namespace ulp
