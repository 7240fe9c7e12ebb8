#include "engine/diagnose/semblance.hpp"

#include <cmath>
#include <ranges>

#include "engine/cpu/summary.hpp"

namespace ulp {
namespace {

using Elements = std::vector<int64_t>;
using Guess = std::function<double(int64_t element)>;

constexpr int64_t mostPicked = 4096;
constexpr int64_t mostSorted = 1 << 20;
constexpr size_t mostSlices = 16;
constexpr double timesNearer = 5;  // than the true values, that a description must be
constexpr double timesNearerAlone = 100;
constexpr int64_t tellingPerNumber = 3;  // elements, for each number that was fitted
constexpr double leastFactor = 1e-6;     // below it, the values are better called zeros
constexpr int64_t leastLeaning = 32;
constexpr double leaningShare = 0.97;

/// The stride is odd, so that it meets every lane.
Elements spreadOver(int64_t count) {
  return std::views::iota(int64_t{0}, count) | std::views::stride(count <= mostPicked ? 1 : (count / mostPicked) | 1) |
         std::ranges::to<Elements>();
}

Elements badOf(const ErrorField& field) {
  const auto flags = std::span(field.bad.storage(), field.bad.size());
  const int64_t stride = (std::ranges::count(flags, std::byte{1}) / mostPicked) | 1;
  Elements picked;
  for (int64_t element = 0, seen = 0; element < std::ssize(flags); ++element) {
    if (flags[element] == std::byte{1} && seen++ % stride == 0) picked.push_back(element);
  }
  return picked;
}

/// With as many digits as tell it from the nearest whole number.
std::string factorText(double factor) {
  const double rest = std::abs(factor - std::round(factor));
  const bool isNearOne = std::round(std::abs(factor)) == 1 && rest > 1e-9;
  return fmt::format("{:.{}g}", factor,
                     isNearOne ? std::max(3, 2 - static_cast<int>(std::floor(std::log10(rest)))) : 3);
}

class Reader {
 public:
  Reader(const ErrorField& field, const Problem& problem, std::string name)
      : field_(field),
        problem_(problem),
        name_(std::move(name)),
        bad_(badOf(field)),
        all_(spreadOver(field.got.size())) {
    std::vector<double> sizes;
    for (const int64_t element : all_) {
      if (std::isfinite(truth(element)) && truth(element) != 0) sizes.push_back(std::abs(truth(element)));
    }
    std::ranges::sort(sizes);
    if (!sizes.empty()) typical_ = sizes[sizes.size() / 2];
    all_.append_range(bad_);
    std::ranges::sort(all_);
    all_.erase(std::ranges::unique(all_).begin(), all_.end());
  }

  [[nodiscard]] std::string describe() const {
    for (const auto test :
         {&Reader::asShifted, &Reader::asConstant, &Reader::asInput, &Reader::asScaled, &Reader::asTransposed,
          &Reader::bySlice, &Reader::amongBad, &Reader::asShuffled, &Reader::asLeaning}) {
      if (std::string text = (this->*test)(); !text.empty()) return text;
    }
    return "";
  }

 private:
  [[nodiscard]] double got(int64_t element) const { return field_.got.at(element); }
  [[nodiscard]] double truth(int64_t element) const { return field_.truth.at(element); }
  [[nodiscard]] double weight(int64_t element) const { return 1 / (std::abs(truth(element)) + typical_); }

  /// What storing does not account for.
  [[nodiscard]] double gapTo(double value, int64_t element) const {
    if (sameValue(got(element), roundTo(field_.storage, value))) return 0;
    const double gap = std::max(std::abs(got(element) - value) - ulpAt(field_.storage, value) / 2, 0.0);
    return std::isfinite(gap) ? gap * weight(element) : infinity;
  }

  [[nodiscard]] bool isExplained(const Elements& elements, const Guess& guess, int64_t fitted) const {
    double before = 0;
    double after = 0;
    int64_t telling = 0;
    for (const int64_t element : elements) {
      if (!std::isfinite(truth(element))) continue;
      const double error = gapTo(truth(element), element);
      const double left = gapTo(guess(element), element);
      // Sizes and not their squares, or one element could carry the rest.
      before += error;
      after += left;
      telling += error > timesNearer * left ? 1 : 0;
    }
    return std::isfinite(before) && before > timesNearer * after &&
           telling >= std::max<int64_t>(tellingPerNumber * fitted, 2);
  }

  /// Whether `guess` is so near that one element alone is evidence.
  [[nodiscard]] bool isHitBy(double guess, int64_t element) const {
    const double gap = std::max(std::abs(got(element) - guess), ulpAt(field_.storage, guess) / 2);
    return std::min(std::abs(got(element) - truth(element)), std::abs(got(element))) > timesNearerAlone * gap;
  }

  /// The least-squares multiple of `part` that the errors hold.
  [[nodiscard]] double fit(const Elements& elements, const Guess& part) const {
    long double along = 0;
    long double squares = 0;
    for (const int64_t element : elements) {
      if (!std::isfinite(got(element) - truth(element))) continue;
      const long double term = part(element) * weight(element);
      along += term * (got(element) - truth(element)) * weight(element);
      squares += term * term;
    }
    return static_cast<double>(along / squares);
  }

  [[nodiscard]] std::optional<double> factorOn(const Elements& elements) const {
    const double factor = 1 + fit(elements, [&](int64_t element) { return truth(element); });
    return std::abs(factor) > leastFactor && isExplained(
                                                 elements, [&](int64_t element) { return factor * truth(element); }, 1)
               ? std::optional(factor)
               : std::nullopt;
  }

  [[nodiscard]] std::optional<double> offsetOn(const Elements& elements) const {
    const double offset = fit(elements, [](int64_t /*element*/) { return 1.0; });
    return isExplained(
               elements, [&](int64_t element) { return truth(element) + offset; }, 1)
               ? std::optional(offset)
               : std::nullopt;
  }

  /// "is 2 times the true value", after a subject.
  [[nodiscard]] std::string scaledOn(const Elements& elements) const {
    if (const auto factor = factorOn(elements)) {
      return isExplained(
                 elements, [&](int64_t element) { return -truth(element); }, 0) &&
                     std::abs(*factor + 1) < 0.005
                 ? "is the true value with its sign flipped"
                 : fmt::format("is {} times the true value", factorText(*factor));
    }
    const auto offset = offsetOn(elements);
    return offset ? fmt::format("is the true value {} {:.3g}", *offset < 0 ? "less" : "plus", std::abs(*offset)) : "";
  }

  [[nodiscard]] std::string asConstant() const {
    const Summary summary = summarise(field_.got);
    const int64_t specials = summary.nans + summary.positiveInfinities + summary.negativeInfinities;
    if (field_.got.size() > 1 && summary.nans == field_.got.size()) return fmt::format("Your {} is all NaN.", name_);
    if (specials > 0 || summary.lowest != summary.highest) return "";
    if (summary.lowest == 0) return fmt::format("Your {} is all zeros.", name_);
    return field_.got.size() < 2
               ? ""
               : fmt::format("Your {} is the constant {}.", name_, shortestDecimal(field_.got.dtype(), summary.lowest));
  }

  [[nodiscard]] std::string asInput() const {
    for (const auto& [name, tensor] : problem_.inputs) {
      const auto copied = [&](int64_t element) {
        return sameValue(got(element), roundTo(field_.storage, tensor.at(element)));
      };
      if (field_.isWhole && tensor.size() == field_.got.size() && tensor.size() > 2 &&
          std::ranges::all_of(all_, copied))
        return fmt::format("Your {} is a copy of the input {}.", name_, name);
    }
    return "";
  }

  [[nodiscard]] std::string asScaled() const {
    const std::string text = scaledOn(all_);
    return text.empty() ? "" : fmt::format("Your {} {}.", name_, text);
  }

  /// Either the true values were written in the order of swapped axes, or these were read so.
  [[nodiscard]] std::string asTransposed() const {
    const Shape& shape = field_.got.shape();
    for (int last = rankOf(shape) - 1; last > 0 && field_.isWhole; --last) {
      for (int first = last - 1; first >= 0; --first) {
        Axes order = allAxes(rankOf(shape));
        std::swap(order[first], order[last]);
        const Layout written = Layout::rowMajor(shape).permuted(order);
        for (const Layout& layout : {written, Layout::rowMajor(written.shape).permuted(order)}) {
          if (isExplained(all_, [&](int64_t element) { return truth(layout.offsetOf(element)); }, 1))
            return fmt::format("Your {} holds the true values with axes {} and {} swapped.", name_, first, last);
        }
      }
    }
    return "";
  }

  [[nodiscard]] std::string bySlice() const {
    const Shape& shape = field_.got.shape();
    const Axes axes = problem_.sliceAxes(rankOf(shape));
    std::map<int64_t, Elements> slices;
    for (const int64_t element : bad_ | std::views::stride(bad_.size() / mostSlices + 1)) {
      const Layout slice = Layout::rowMajor(shape).sliced(sliceThrough(unravel(element, shape), shape, axes));
      slices[slice.offset] = spreadOver(sizeOf(slice.shape));
      for (int64_t& place : slices[slice.offset]) place = slice.offsetOf(place);
    }
    for (const auto& [test, phrase] :
         {std::pair(&Reader::factorOn, "times a factor"), {&Reader::offsetOn, "plus an offset"}}) {
      std::vector<double> numbers;
      for (const Elements& elements : std::views::values(slices)) {
        if (const auto number = (this->*test)(elements)) numbers.push_back(*number);
      }
      if (numbers.empty() || 4 * numbers.size() < 3 * slices.size()) continue;
      const auto [least, most] = std::ranges::minmax(numbers);

      return fmt::format("Each wrong slice is the true one {} {}.", phrase,
                         factorText(least) == factorText(most)
                             ? "of " + factorText(least)
                             : fmt::format("of its own, such as {} or {}", factorText(least), factorText(most)));
    }
    return "";
  }

  [[nodiscard]] std::string amongBad() const {
    if (bad_.size() < 2) return "";
    const double first = got(bad_[0]);
    if (std::ranges::all_of(bad_, [&](int64_t element) { return got(element) == first; }))
      return fmt::format("The elements with large errors are all {}.",
                         shortestDecimal(field_.got.dtype(), first == 0 ? 0 : first));
    const std::string text = scaledOn(bad_);
    return text.empty() ? "" : fmt::format("Each element with a large error {}.", text);
  }

  [[nodiscard]] std::string asShifted() const {
    // Zeros and infinities are too common to have come from anywhere in particular.
    if (std::ranges::none_of(bad_, [&](int64_t element) { return std::isnormal(got(element)); })) return "";
    const Shape& shape = field_.got.shape();
    for (int axis = rankOf(shape) - 1; axis >= 0; --axis) {
      for (const int step : {-1, 1}) {
        const auto neighbour = [&](int64_t element) {
          Coordinates at = unravel(element, shape);
          at[axis] = (at[axis] + step + shape[axis]) % shape[axis];
          return truth(ravel(at, shape));
        };
        // An outlier that has shrunk is near to any neighbour, and to 0.
        const auto isNearerThanZero = [&](int64_t element) {
          return timesNearer * gapTo(neighbour(element), element) < gapTo(0, element);
        };
        if (bad_.size() == 1 ? isHitBy(neighbour(bad_[0]), bad_[0])
                             : isExplained(bad_, neighbour, 0) && std::ranges::count_if(bad_, isNearerThanZero) > 1)
          return fmt::format("The wrong elements hold the true values of the place {} them on axis {}.",
                             step < 0 ? "before" : "after", axis);
      }
    }
    return "";
  }

  [[nodiscard]] std::string asShuffled() const {
    if (bad_.size() < 2 || field_.got.size() > mostSorted) return "";
    std::array values{field_.got.values(), field_.truth.values()};
    for (std::vector<double>& list : values)
      std::ranges::sort(list, [](double a, double b) { return std::is_lt(std::strong_order(a, b)); });
    const auto isNear = [&](double own, double wanted) {
      return sameValue(own, wanted) ||
             std::abs(own - wanted) <=
                 ulpAt(field_.storage, wanted) +
                     8 * formatOf(defaultCompute(field_.storage)).unitRoundoff() * (std::abs(wanted) + typical_);
    };
    const auto isFar = [&](int64_t element) {
      return std::abs(got(element) - truth(element)) * weight(element) > 0.25;
    };
    return std::ranges::any_of(bad_, isFar) && std::ranges::equal(values[0], values[1], isNear)
               ? fmt::format("Your {} holds the true values in another order.", name_)
               : "";
  }

  [[nodiscard]] std::string asLeaning() const {
    double inward = 0;
    double outward = 0;
    for (const int64_t element : all_) {
      if (gapTo(truth(element), element) > 0 && got(element) * truth(element) >= 0)
        ++(std::abs(got(element)) < std::abs(truth(element)) ? inward : outward);
    }
    if (inward + outward < leastLeaning || std::max(inward, outward) < leaningShare * (inward + outward)) return "";
    return fmt::format("{} errors point {} zero.", std::min(inward, outward) == 0 ? "The" : "Nearly all",
                       inward > outward ? "toward" : "away from");
  }

  const ErrorField& field_;
  const Problem& problem_;
  std::string name_;
  Elements bad_;
  Elements all_;
  double typical_ = 1;
};

}  // namespace

std::string describeValues(const ErrorField& field, const Problem& problem, const std::string& name) {
  return Reader(field, problem, name).describe();
}

}  // namespace ulp
