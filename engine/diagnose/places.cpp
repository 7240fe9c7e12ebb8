#include "engine/diagnose/places.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

using Positions = std::vector<int64_t>;

constexpr double widestShare = 0.8;  // of an axis, that is still worth naming
constexpr double mostChance = 0.01;  // that positions which are drawn at random would show the pattern

/// Empty if it would be too long to read.
std::string listOfRanges(const std::vector<int64_t>& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{} to {}", numbers[first], numbers[last]));
  }
  return ranges.size() > 4 ? "" : joined(ranges);
}

class AxisReader {
 public:
  AxisReader(const ErrorField& field, int axis, const std::vector<double>& counts)
      : axis_(axis),
        rank_(field.got.rank()),
        range_(field.box[axis]),
        elements_(std::reduce(counts.begin(), counts.end())) {
    for (const auto [at, count] : std::views::enumerate(counts)) {
      if (count > 0) positions_.push_back(range_.start + at);
    }
  }

  [[nodiscard]] std::optional<Place> place() const {
    if (positions_.empty() || std::ssize(positions_) == range_.count) return std::nullopt;
    const std::optional<Place> found = period();
    return found ? found : stretch();
  }

 private:
  [[nodiscard]] std::string named(const Positions& positions, const std::string& list) const {
    const std::string_view noun = nounForAxis(axis_, rank_);
    if (axis_ < rank_ - 2)
      return fmt::format("{} {} on axis {}", positions.size() == 1 ? noun : "indices", list, axis_);
    return fmt::format("{}{} {}", noun, positions.size() == 1 ? "" : "s", list);
  }

  [[nodiscard]] std::optional<Place> period() const {
    std::optional<Place> best;
    double narrowest = widestShare;
    for (const int64_t modulus : placeModuli) {
      Positions residues;
      for (int64_t residue = 0; residue < modulus; ++residue) {
        if (std::ranges::any_of(positions_, [=](int64_t at) { return at % modulus == residue; }))
          residues.push_back(residue);
      }
      const double share = static_cast<double>(residues.size()) / static_cast<double>(modulus);
      const double chance = std::pow(share, positions_.size() - residues.size());
      const bool isFull =
          static_cast<double>(positions_.size()) >= share * static_cast<double>(range_.count - range_.count % modulus);
      const bool repeats = positions_.size() >= 2 * residues.size() && (chance < mostChance || isFull);
      if (share >= narrowest || !repeats || listOfRanges(residues).empty()) continue;
      best = {axis_, modulus, named(positions_, fmt::format("{} modulo {}", listOfRanges(residues), modulus))};
      narrowest = share;
    }
    return best;
  }

  [[nodiscard]] std::optional<Place> stretch() const {
    const int64_t end = range_.start + range_.count;
    // A gap at an end that is no wider than those inside is chance.
    int64_t gap = 1;
    for (const auto [before, after] : std::views::pairwise(positions_)) gap = std::max(gap, after - before);
    const int64_t first = positions_.front() - range_.start < gap ? range_.start : positions_.front();
    const int64_t last = end - 1 - positions_.back() < gap ? end - 1 : positions_.back();
    const double share = static_cast<double>(last - first + 1) / static_cast<double>(range_.count);
    // The bad elements of one row may well have one cause, so only whole positions count as chances on a long stretch.
    const double chances = share <= 0.25 ? elements_ : static_cast<double>(positions_.size());
    const bool isSolid =
        std::ssize(positions_) == last - first + 1 && elements_ >= 2 * static_cast<double>(positions_.size());
    if (elements_ < 2 || !(isSolid || (share < widestShare && std::pow(share, chances - 1) < mostChance)))
      return std::nullopt;
    std::string text = named(positions_, first == last ? fmt::format("{} of {}", first, end)
                                                       : fmt::format("{} to {} of {}", first, last, end));

    const int64_t tile = first & -first;
    if (last == end - 1 && first < last && tile >= 4 && end - first < tile)
      text += fmt::format(", the last tile if tiles hold {}",
                          std::max<int64_t>(std::bit_ceil<uint64_t>(end - first), std::min<int64_t>(tile, 32)));
    return Place{axis_, {}, text};
  }

  int axis_;
  int rank_;
  Range range_;
  double elements_;
  Positions positions_;
};

bool isOnlyWhereMasked(const ErrorField& field, const Problem& problem, const std::stop_token& stop) {
  const auto mask = problem.inputs.find("mask");
  if (!field.isWhole || mask == problem.inputs.end() || problem.op->axes == AxisUse::None ||
      !broadcastsTo(mask->second.shape(), field.bad.shape()))
    return false;
  const Expr bad = input(field.bad, DType::F32);
  const auto any = [&](const Expr& test) {
    return evaluate({{reduce(Primitive::Max, test, allAxes(test->rank())), DType::F32}}, stop)[0].at(0) > 0;
  };
  return any(bad) && !any(bad * input(mask->second, DType::F32));
}

}  // namespace

std::string_view nounForAxis(int axis, int rank) {
  if (rank == 1) return "element";
  return axis == rank - 1 ? "column" : (axis == rank - 2 ? "row" : "index");
}

std::vector<Place> placesOf(const ErrorField& field, const std::stop_token& stop) {
  std::vector<Place> places;
  for (int axis = 0; axis < field.got.rank(); ++axis) {
    if (field.box[axis].count < 2) continue;
    if (const auto place = AxisReader(field, axis, badAlong(field, axis, stop)).place()) places.push_back(*place);
  }
  return places;
}

std::string describePlaces(const ErrorField& field, const Problem& problem, const std::stop_token& stop) {
  if (isOnlyWhereMasked(field, problem, stop)) return "The large errors lie only at masked places.";
  const std::vector<Place> places = placesOf(field, stop);
  if (places.empty()) return "";
  const std::string part = joined(
      field.box, ", ", [](const Range& range) { return fmt::format("{}:{}", range.start, range.start + range.count); });
  return fmt::format("{} large errors lie only in {}.",
                     field.isWhole ? "The" : fmt::format("In the part [{}], the", part),
                     joined(places, ", and in ", [](const Place& place) { return place.text; }));
}

}  // namespace ulp
