#include "engine/diagnose/triggers.hpp"

#include <cmath>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/summary.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr double leastGood = 16;  // slices or elements, before a threshold that parts them from the bad is no accident

/// Something that an input's elements have more or less of.
struct Trait {
  std::function<Expr(const Expr&)> of;
  std::string_view name;  ///< of a special value; empty for a size
  double sign = 1;
};

const std::vector<Trait>& traits() {
  static const std::vector<Trait> all{{[](const Expr& x) { return equal(equal(x, x), 0); }, "NaN"},
                                      {[](const Expr& x) { return equal(x, infinity); }, "inf"},
                                      {[](const Expr& x) { return equal(x, -infinity); }, "-inf"},
                                      {[](const Expr& x) { return equal(x, 0); }, "0"},
                                      {[](const Expr& x) { return x; }, "", 1},
                                      {[](const Expr& x) { return -x; }, "", -1}};
  return all;
}

class Search {
 public:
  Search(const ErrorField& field, const std::stop_token& stop)
      : stop_(stop),
        shape_(field.got.shape()),
        bad_(input(evaluate({{input(field.bad, DType::F32) *
                                  equal(isFinite(input(field.got, defaultCompute(field.got.dtype()))), 0),
                              DType::Bool}},
                            stop)[0],
                   DType::F32)),
        good_(input(evaluate({{isFinite(input(field.got, defaultCompute(field.got.dtype()))), DType::Bool}}, stop)[0],
                    DType::F32)) {}

  /// `along` are the axes of the input on which one element of the output may meet any of its values.
  [[nodiscard]] std::string tryOn(const std::string& name, const Tensor& tensor, const Axes& along) const {
    const Shape rest = reducedShape(tensor.shape(), along);
    const Shape met = rankOf(rest) > rankOf(shape_) ? extentsOn(rest, otherAxes(along, rankOf(rest))) : rest;
    if (!broadcastsTo(met, shape_)) return "";
    // A slice is bad if any of its elements is, and good if none is.
    Axes spread;
    for (int axis = 0; axis < rankOf(shape_); ++axis) {
      if (aligned(met, rankOf(shape_))[axis] == 1 && shape_[axis] > 1) spread.push_back(axis);
    }
    const Tensor bad = computed(largest(bad_, spread));
    const Tensor good = computed(largest(good_, spread) * equal(input(bad, DType::F32), 0));
    const auto total = [&](const Tensor& flags) {
      return computed(sum(input(flags, DType::F32), allAxes(flags.rank()))).at(0);
    };
    if (total(bad) == 0 || total(good) == 0) return "";
    const Summary own = summarise(tensor);
    for (const Trait& trait : traits()) {
      const bool isAbsent = (trait.name == "NaN" && own.nans == 0) ||
                            (trait.name == "inf" && own.positiveInfinities == 0) ||
                            (trait.name == "-inf" && own.negativeInfinities == 0);
      if (isAbsent || (trait.name.empty() && total(good) < leastGood && total(good) * total(bad) < leastGood)) continue;
      const Expr amount = reshape(largest(trait.of(input(tensor, defaultCompute(tensor.dtype()))), along),
                                  aligned(met, rankOf(shape_)));
      const auto most = [&](const Tensor& among, const Expr& values) {
        return computed(largest(where(input(among, amount->dtype), values, -infinity), allAxes(among.rank()))).at(0);
      };
      const double leastBad = -most(bad, -amount);
      const double mostBad = most(bad, amount);
      const double mostGood = most(good, amount);
      const std::string holds =
          along.empty() ? name + " is" : fmt::format("{}, along axis {}, holds", name, joined(along, " and "));
      if (leastBad > mostGood && !trait.name.empty()) return fmt::format("{} {}", holds, trait.name);
      if (leastBad > mostGood)
        return fmt::format("{} {:.4g} or {}", holds, trait.sign * leastBad, trait.sign > 0 ? "more" : "less");
      if (trait.name.empty() && !along.empty() && mostBad < -most(good, -amount))
        return fmt::format("{} nothing {} {:.4g}", holds, trait.sign > 0 ? "above" : "below", trait.sign * mostBad);
    }
    return "";
  }

 private:
  [[nodiscard]] Tensor computed(const Expr& value) const { return evaluate({{value, value->dtype}}, stop_)[0]; }
  static Expr largest(const Expr& values, const Axes& axes) {
    return axes.empty() ? values : reduce(Primitive::Max, values, axes);
  }

  std::stop_token stop_;
  Shape shape_;
  Expr bad_;
  Expr good_;
};

}  // namespace

std::string describeTrigger(const ErrorField& field, const Problem& problem, const std::stop_token& stop) {
  const Summary got = summarise(field.got);
  if (!field.isWhole || got.nans + got.positiveInfinities + got.negativeInfinities == 0) return "";
  const Search search(field, stop);
  std::vector<std::pair<std::string, Tensor>> inputs(problem.inputs.begin(), problem.inputs.end());
  std::erase_if(inputs, [](const auto& entry) { return !isFloat(entry.second.dtype()) || entry.second.size() == 0; });
  // An input that holds a special value is the likelier cause.
  std::ranges::stable_partition(inputs,
                                [](const auto& entry) { return !specialCounts(summarise(entry.second)).empty(); });
  for (const auto& [name, tensor] : inputs) {
    const int rank = tensor.rank();
    std::vector<Axes> reaches{{}};
    if (rank > 0) reaches.push_back(problem.sliceAxes(rank));
    if (rank > 1 && problem.op->axes == AxisUse::None)
      reaches.append_range(std::array{Axes{rank - 2}, Axes{rank - 2, rank - 1}});
    for (const Axes& along : reaches) {
      if (const std::string text = search.tryOn(name, tensor, along); !text.empty())
        return fmt::format("Its wrong {} only where {}.", got.nans > 0 ? "NaNs come" : "infinities come", text);
    }
  }
  return "";
}

}  // namespace ulp
